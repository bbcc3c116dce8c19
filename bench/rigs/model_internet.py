"""A model of the internet in namespaces with no way out: homes round a core router, and DHTs.

It needs what namespaces.py needs, and miniupnpd and Python's libtorrent. miniupnpd refuses the
addresses that are set aside for examples, so the model uses ordinary ones.
"""

import asyncio
import itertools
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from namespaces import Machine, Network, spawn

DHT_NETWORKS = {"good": "45.0.1", "bad": "45.0.2", "lying": "45.0.3"}
SERVER = "45.0.0.2"
_homes = itertools.count(1)

UPNP_SETTINGS = """ext_ifname=wan
listening_ip=switch
enable_natpmp=no
secure_mode=yes
upnp_table_name=router
upnp_nat_table_name=router
upnp_forward_chain=upnp_forward
upnp_nat_chain=upnp_nat
upnp_nat_postrouting_chain=upnp_postrouting
uuid=00000000-0000-0000-0000-000000000001
allow 1024-65535 192.168.1.0/24 1024-65535
"""


def dht(quality: str = "good") -> str:
    """The flag that enters one of the model's DHTs."""
    return f"--dht {DHT_NETWORKS[quality]}.1:6881"


@dataclass
class Home:
    machine: Machine
    # The outermost, which has the public address.
    router: Machine
    # The first three numbers of the router's public address. The core is .1, and the router .2.
    street: str

    async def turn_on_upnp(self, network: Network) -> None:
        folder = Path(network.enter_context(tempfile.TemporaryDirectory()))
        (folder / "settings").write_text(UPNP_SETTINGS)
        words = ["miniupnpd", "-d", "-f", f"{folder}/settings", "-P", f"{folder}/pid"]
        await spawn(network, *self.router.enter(), "sh", "-c", 'exec "$@" 2>/dev/null', "-", *words)
        while ":1900" not in await self.router.run("ss -Hlun"):
            await asyncio.sleep(0.05)

    async def turn_on_quirky_upnp(self, network: Network, *quirks: str) -> None:
        program = [sys.executable, str(Path(__file__).with_name("quirky_router.py"))]
        process = await spawn(network, *self.router.enter(), *program, f"{self.street}.2", *quirks)
        assert process.stdout and process.stderr
        assert await process.stdout.readline() == b"ready\n", await process.stderr.read()

    async def forwarded_ports(self) -> int:
        return (await self.router.run("nft list chain inet router upnp_nat")).count("dnat")

    async def move(self) -> None:
        """The provider gives the router another address."""
        await self.router.run(f"""ip -4 address flush wan
            ip address add {self.street}.3/24 dev wan; ip route add default via {self.street}.1""")


@dataclass
class Internet:
    core: Machine
    # Has the DHTs, SERVER, and the addresses that the bad DHT invents.
    host: Machine

    @classmethod
    async def build(cls, network: Network) -> "Internet":
        core = await network.machine("echo 1 >/proc/sys/net/ipv4/ip_forward")
        host = await network.machine()
        await core.run(f"""ip link add host type veth peer name eth0 netns {host.pid}
            ip address add 45.0.0.1/30 dev host; ip link set host up
            ip route add 45.0.0.0/16 via {SERVER}; ip route add 46.0.0.0/16 via {SERVER}""")
        nodes = [f"{prefix}.{n}" for prefix in DHT_NETWORKS.values() for n in range(1, 41)]
        await host.run(f"""ip address add {SERVER}/30 dev eth0; ip link set eth0 up
            ip route add default via 45.0.0.1
            for ip in {" ".join(nodes)}; do echo address add $ip/32 dev eth0; done | ip -batch -""")
        program = [*host.enter(), sys.executable, str(Path(__file__).with_name("dht_nodes.py"))]
        dhts = [await spawn(network, *program, net, kind) for kind, net in DHT_NETWORKS.items()]
        for process in dhts:
            assert process.stdout and process.stderr
            assert await process.stdout.readline() == b"ready\n", await process.stderr.read()
        return cls(core, host)

    async def home(self, network: Network, *kinds: str, has_upnp: bool = False) -> Home:
        """A player behind a row of routers, the innermost first."""
        number = next(_homes)
        street = f"81.{number // 256}.{number % 256}"
        machine, router = await network.behind_router(kinds[0])
        for depth, kind in enumerate(kinds[1:], start=1):
            inner, router = router, await network.router(kind, f"10.0.{depth}.1")
            await inner.plug_into(router, "wan", f"10.0.{depth}.2/24")
            await inner.run(f"ip route add default via 10.0.{depth}.1")
        await self.core.run(f"""ip link add home{number} type veth peer name wan netns {router.pid}
            ip address add {street}.1/24 dev home{number}; ip link set home{number} up""")
        await router.run(f"""ip address add {street}.2/24 dev wan; ip link set wan up
            ip route add default via {street}.1""")
        home = Home(machine, router, street)
        if has_upnp:
            await home.turn_on_upnp(network)
        return home
