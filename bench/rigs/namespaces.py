"""Builds small networks out of namespaces. It needs root, iproute2, nftables and util-linux.

A namespace has no name, and lives only as long as the processes in it.
"""

import asyncio
import contextlib
import functools
import itertools
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
import t3run

SERVER = "198.51.100.1"
FIREWALL = """chain input { type filter hook input priority 0
    iifname wan ct state new meta l4proto udp drop; }"""
# What a home router does with the datagrams that pass it.
ROUTERS = {
    "keeps ports": ("masquerade", FIREWALL),
    "changes ports": ("meta l4proto udp masquerade to :20000-29999", FIREWALL),
    "randomises ports": ("masquerade random", FIREWALL),
    "has no firewall": ("masquerade", ""),
}
_ports = itertools.count()


@dataclass
class Machine:
    pid: int
    stack: contextlib.AsyncExitStack

    def enter(self) -> list[str]:
        return ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    async def run(self, script: str) -> str:
        process = await asyncio.create_subprocess_exec(
            *self.enter(), "sh", "-ec", script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output = (await process.communicate())[0].decode()
        assert process.returncode == 0, f"{script}: {output}"
        return output

    @functools.cached_property
    def state(self) -> Path:
        """This machine's own `XDG_STATE_HOME`."""
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory()))

    def enter_as_user(self) -> list[str]:
        return [*self.enter(), "env", f"XDG_STATE_HOME={self.state}"]

    async def t3(self, arguments: str, *before: str) -> t3run.Player:
        command = [*self.enter_as_user(), *(before or [t3run.binary()])]
        return await self.stack.enter_async_context(t3run.start(arguments, command))

    async def filter(self, hook: str, rule: str, table: str = "extra") -> None:
        chain = f"chain {hook} {{ type filter hook {hook} priority -1; {rule}; }}"
        await self.run(f"nft 'table inet {table} {{ {chain}; }}'")

    async def lose(self, percent: int) -> None:
        """Loses this share of all the UDP that arrives, multicast too."""
        if percent:
            rule = f"meta l4proto udp numgen random mod 100 lt {percent} drop"
            await self.filter("input", rule, "loss")

    async def plug_into(self, switch: "Machine", name: str, *addresses: str) -> None:
        port = f"port{next(_ports)}"
        await switch.run(
            f"ip link add {port} type veth peer name {name} netns {self.pid}\n"
            f"ip link set {port} master switch up"
        )
        added = "".join(f"ip address add {address} dev {name}\n" for address in addresses)
        await self.run(f"{added}ip link set {name} up")

    @contextlib.asynccontextmanager
    async def capture(self, expression: str) -> AsyncIterator[bytearray]:
        """Yields an array, which holds the capture when the block has ended."""
        words = ["tcpdump", "-i", "any", "--immediate-mode", "-Z", "root", "-Uw-", expression]
        process = await spawn(self.stack, *self.enter(), *words)
        assert process.stderr
        await process.stderr.readuntil(b"listening on")
        assert process.stdout
        captured, reading = bytearray(), asyncio.ensure_future(process.stdout.read())
        yield captured
        await asyncio.sleep(0.3)
        process.terminate()
        captured += await reading


async def spawn(stack: contextlib.AsyncExitStack, *words: str) -> asyncio.subprocess.Process:
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*words, stdin=pipe, stdout=pipe, stderr=pipe)

    async def end() -> None:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()

    stack.push_async_callback(end)
    return process


class Network(contextlib.AsyncExitStack):
    async def machine(self, setup: str = "") -> Machine:
        # Without duplicate detection, an IPv6 address can be used at once.
        script = f"""echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
            ip link set lo up; {setup or ":"}; echo ready; exec cat"""
        holder = await spawn(self, "unshare", "--net", "sh", "-ec", script)
        assert holder.stdout and await holder.stdout.readline() == b"ready\n", setup
        return Machine(holder.pid, self)

    async def switch(self, *addresses: str) -> Machine:
        added = "".join(f"ip address add {address} dev switch; " for address in addresses)
        bridge = "ip link add switch address 02:00:00:00:00:01 type bridge mcast_snooping 0"
        return await self.machine(f"{bridge}; {added}ip link set switch up")

    async def lan(self, *addresses: str) -> list[Machine]:
        """A machine for each address. With an empty one, it has only link-local IPv6."""
        switch, machines = await self.switch(), []
        for address in addresses:
            machines.append(await self.machine())
            await machines[-1].plug_into(switch, "eth0", *address.split())
        return machines

    async def router(self, kind: str, address: str) -> Machine:
        """A router with this address on its switch, and no `wan` yet."""
        router = await self.switch(f"{address}/24")
        nat, firewall = ROUTERS[kind]
        await router.run(f"""echo 1 >/proc/sys/net/ipv4/ip_forward; nft 'table inet router {{
            chain upnp_forward {{ }}; chain upnp_nat {{ }}; chain upnp_postrouting {{ }}
            chain ports {{ type nat hook prerouting priority -100; jump upnp_nat; }}
            chain nat {{ type nat hook postrouting priority 100
                meta nfproto ipv4 oifname wan {nat}; }}
            chain forward {{ type filter hook forward priority 0
                jump upnp_forward; iifname wan ct state new drop; }}
            {firewall}
        }}'""")
        return router

    async def behind_router(self, kind: str) -> tuple[Machine, Machine]:
        """A player's machine, which is always 192.168.1.2, and a router with no `wan` yet."""
        router, player = await self.router(kind, "192.168.1.1"), await self.machine()
        await player.plug_into(router, "eth0", "192.168.1.2/24")
        await player.run("ip route add default via 192.168.1.1")
        return player, router

    async def home(self, internet: Machine, number: int, kind: str) -> tuple[Machine, Machine]:
        """The same, with the router plugged into the switch `internet`."""
        player, router = await self.behind_router(kind)
        await router.plug_into(internet, "wan", f"198.51.100.{number}/24")
        return player, router
