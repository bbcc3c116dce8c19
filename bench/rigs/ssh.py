"""A real sshd in a network namespace, and the pipe in front of it."""

import asyncio
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import t3run
from namespaces import Machine, spawn

Process = asyncio.subprocess.Process


async def start_ready(machine: Machine, *words: str) -> Process:
    """Starts a server, and waits for its first line on stderr."""
    process = await spawn(machine.stack, *machine.enter(), *words)
    assert process.stderr and await process.stderr.readline(), words
    return process


@dataclass
class Sshd:
    machine: Machine
    folder: Path
    # With these, ssh and scp can log in.
    options: list[str]

    @classmethod
    async def start(cls, machine: Machine) -> "Sshd":
        folder = Path(machine.stack.enter_context(tempfile.TemporaryDirectory()))
        key = str(folder / "key")
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        os.makedirs("/run/sshd", exist_ok=True)
        settings = [f"-oAuthorizedKeysFile={key}.pub", "-oStrictModes=no", "-oPidFile=none"]
        settings += ["-oSubsystem=sftp internal-sftp", "-oMaxStartups=100", "-oPermitUserRC=no"]
        sshd = ["/usr/sbin/sshd", "-De", "-f", "/dev/null", "-h", key, *settings]
        await start_ready(machine, *sshd)
        trust = [f"-oUserKnownHostsFile={folder}/hosts", "-oStrictHostKeyChecking=accept-new"]
        options = ["-F", "none", "-i", key, "-oBatchMode=yes", "-oLogLevel=error", *trust]
        return cls(machine, folder, options)

    async def offer(self, *flags: str) -> tuple[Process, list[str]]:
        """Starts the service as docs/pipe.md does. Returns it, and ssh's options for it."""
        secret = self.folder / "secret"
        secret.write_text(os.urandom(16).hex())
        pipe = [t3run.binary(), "pipe", "--secret-file", str(secret)]
        service = await start_ready(self.machine, *pipe, "--listen", "--to", "localhost:22", *flags)
        return service, [*self.options, f"-oProxyCommand={shlex.join(pipe)} --quiet --peer %h"]


async def log_in(client: Machine, options: list[str], host: str) -> Process:
    """A login with a terminal, whose other end echoes each key."""
    remote = "stty raw -echo; echo ready; exec cat"
    ssh = await spawn(client.stack, *client.enter(), "ssh", *options, "-tt", host, remote)
    assert ssh.stdout
    await ssh.stdout.readuntil(b"ready\n")
    return ssh
