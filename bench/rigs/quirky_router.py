#!/usr/bin/env python3
"""A UPnP router with the quirks of real ones. `model_internet.py` starts it in a namespace.

Usage: quirky_router.py PUBLIC_IP [QUIRK...]

It forwards ports with nftables. It prints a line when it is ready, and ends with stdin.
"""

import http.server
import re
import socket
import socketserver
import subprocess
import sys
import threading
import time

QUIRKS = {
    "permanent": "refuses a timed lease with error 725, as MikroTik's do",
    "vague": "refuses a timed lease with error 402, in an answer with the status 200",
    "taken": "refuses the first outer port that is asked for, with error 501",
    "same-port": "forwards a port only to the same port, and says so with error 724",
    "idle-first": "lists an idle WANIPConnection, with an old address, before a WANPPPConnection",
    "crowd": "answers a search after a dead device, a television and a router off the path",
    "root-only": "answers only a search for upnp:rootdevice",
    "no-address": "does not tell its public address or its status",
    "names": "gives a name as its host, an old URLBase, and a relative control URL",
    "sloppy": "writes tags in other cases, a bare & and Latin-1, and sends chunks",
    "exact-case": "reads SOAPAction and Content-Length only in that case",
    "no-renewal": "refuses to renew a mapping, with error 718",
    "refuses": "refuses every mapping, with error 606",
}
LAN_IP, PORT = "192.168.1.1", 5000
# The address of a connection that carries nothing.
OTHER_IP = "82.0.0.1"
SERVICE = "urn:schemas-upnp-org:service:{}:1"
Fields = dict[str, str]


class RefusedError(Exception):
    """Its argument is UPnP's error code."""


class Router:
    def __init__(self, public_ip: str, quirks: list[str]) -> None:
        self.public_ip, self.quirks = public_ip, quirks
        self.mappings: dict[str, Fields] = {}
        self.first_port = ""

    def description(self, path: str) -> bytes:
        services = {
            "/tv.xml": [("AVTransport", "/tv")],
            "/other.xml": [("WANIPConnection", "/other")],
        }.get(path, [("WANIPConnection", "live" if "names" in self.quirks else "/upnp/live")])
        if "idle-first" in self.quirks:
            services = [("WANIPConnection", "/idle"), ("WANPPPConnection", "/upnp/live")]
        listed = "".join(
            f"<service><serviceType>{SERVICE.format(kind)}</serviceType>"
            f"<controlURL>{url}</controlURL></service>"
            for kind, url in services
        )
        base = "<URLBase>http://192.168.0.1:49152/</URLBase>" if "names" in self.quirks else ""
        text = f"<root>{base}<device><serviceList>{listed}</serviceList></device></root>"
        if "sloppy" in self.quirks:
            text = text.replace("controlURL>/", "controlurl>\r\n  /")
            text = text.replace("<device>", "<device><friendlyName>R&D für</friendlyname>")
        return text.encode("latin-1")

    def call(self, path: str, action: str, arguments: Fields) -> Fields:
        is_live = path == "/upnp/live"
        if action.startswith(("GetStatus", "GetExternal")) and "no-address" in self.quirks:
            raise RefusedError(401)
        if action == "GetStatusInfo":
            return {"NewConnectionStatus": "Disconnected" if path == "/idle" else "Connected"}
        if action == "GetExternalIPAddress":
            return {"NewExternalIPAddress": self.public_ip if is_live else OTHER_IP}
        return self.call_for_mapping(action, arguments) if is_live else {}

    def call_for_mapping(self, action: str, arguments: Fields) -> Fields:
        try:
            if action == "GetGenericPortMappingEntry":
                return list(self.mappings.values())[int(arguments["NewPortMappingIndex"])]
            if action == "GetSpecificPortMappingEntry":
                return self.mappings[arguments["NewExternalPort"]]
            if action == "DeletePortMapping":
                del self.mappings[arguments["NewExternalPort"]]
            else:
                self.add(arguments)
        except LookupError:
            raise RefusedError(714) from None
        self.install()
        return {}

    def add(self, mapping: Fields) -> None:
        port, is_timed = mapping["NewExternalPort"], mapping["NewLeaseDuration"] != "0"
        self.first_port = self.first_port or port
        for quirk, applies, code in [
            ("permanent", is_timed, 725),
            ("vague", is_timed, 402),
            ("taken", port == self.first_port, 501),
            ("same-port", port != mapping["NewInternalPort"], 724),
            ("no-renewal", port in self.mappings, 718),
            ("refuses", True, 606),
        ]:
            if quirk in self.quirks and applies:
                raise RefusedError(code)
        self.mappings[port] = mapping

    def install(self) -> None:
        rules = ["flush chain inet router upnp_nat", "flush chain inet router upnp_forward"]
        rules.append("add rule inet router upnp_forward ct status dnat accept")
        rules += [
            f"add rule inet router upnp_nat iifname wan udp dport {port} "
            f"dnat ip to {it['NewInternalClient']}:{it['NewInternalPort']}"
            for port, it in self.mappings.items()
        ]
        subprocess.run(["nft", "-f", "-"], input="\n".join(rules), text=True, check=True)

    def answer_searches(self, ssdp: socket.socket) -> None:
        host = "router.lan" if "names" in self.quirks else LAN_IP
        urls = [f"{host}:{PORT}/upnp/root.xml"]
        if "crowd" in self.quirks:
            urls[:0] = [f"{host}:9/", f"{host}:{PORT}/tv.xml", f"{host}:{PORT}/other.xml"]
        while True:
            search, sender = ssdp.recvfrom(1500)
            if "root-only" not in self.quirks or b"upnp:rootdevice" in search:
                for url in urls:
                    answer = f"HTTP/1.1 200 OK\r\nEXT:\r\nLocation:http://{url}\r\n\r\n"
                    ssdp.sendto(answer.encode(), sender)
                    time.sleep(0.01)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    router: Router

    def log_message(self, *_: object) -> None:
        pass

    def reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        if "sloppy" in self.router.quirks:
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        else:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.reply(200, self.router.description(self.path))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        is_exact = {"SOAPAction", "Content-Length"} <= set(self.headers.keys())
        if "exact-case" in self.router.quirks and not is_exact:
            self.reply(400, b"Bad request")
            return
        action = self.headers["SOAPAction"].strip('"').split("#")[1]
        arguments = dict(re.findall(r"<(New\w+)>([^<]*)<", body))
        try:
            status, fields = 200, self.router.call(self.path, action, arguments)
        except RefusedError as error:
            status = 200 if "vague" in self.router.quirks else 500
            fields = {"errorCode": f"\r\n  {error}\r\n"}
        text = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
        self.reply(status, f"<s:Envelope><s:Body>{text}</s:Body></s:Envelope>".encode())


def main(public_ip: str, *quirks: str) -> None:
    assert set(quirks) <= set(QUIRKS), quirks
    Handler.router = Router(public_ip, list(quirks))
    ssdp = socket.socket(type=socket.SOCK_DGRAM)
    ssdp.bind(("", 1900))
    membership = socket.inet_aton("239.255.255.250") + socket.inet_aton(LAN_IP)
    ssdp.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
    # `http.server`'s own server looks its name up, and the model has no DNS.
    server = socketserver.TCPServer((LAN_IP, PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    threading.Thread(target=Handler.router.answer_searches, args=[ssdp], daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
