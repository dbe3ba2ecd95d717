"""The server that ``judgekit studio`` runs: its address, its private folder and its process.

The folder holds ``owner.toml``, the database in ``data/``, the latest start's ``server.log`` and,
while the server runs, its address and API token in ``running.toml``. Only the user's account can
read it, except on Windows, where it has the permissions of the folder above.
"""

import errno
import json
import os
import secrets
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import tomli_w
from filelock import Timeout
from pydantic import Field

from judgekit.annotation.label_studio import launcher
from judgekit.annotation.label_studio.install import installed_python
from judgekit.errors import InputError, quote
from judgekit.formats.toml import FORMAT, Schema, read_toml
from judgekit.formats.writing import write_text
from judgekit.studio.address import (
    RunningServer,
    is_loopback,
    record_file,
    running_lock,
    running_server,
    studio_folder,
    web_address,
)

#: The loopback address at which a server is reached if it listens on every interface.
_WILDCARD_HOSTS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
#: The only variables that the server inherits. None is a key or a setting of Label Studio.
_INHERITED = "PATH LD_LIBRARY_PATH LANG LC_ALL TZ TMPDIR TEMP TMP SYSTEMROOT USERPROFILE".split()
_SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "LOCAL_FILES_SERVING_ENABLED": "false",
    "LOG_LEVEL": "WARNING",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerAddress:
    """Where the server listens, and the addresses at which judgekit and annotators reach it."""

    host: str
    port: int
    url: str
    public_url: str

    @staticmethod
    def of(host: str, port: int, public_url: str | None) -> "ServerAddress":
        """Validate the flags. Listening beyond loopback needs a public address."""
        host = host.strip("[] ") or "0.0.0.0"  # As a socket reads an empty host.
        if not public_url and not is_loopback(host):
            raise InputError(
                f"--host {quote(host)} would open Label Studio to other machines",
                "If you mean that, add --public-url with the address that colleagues will open. "
                "Otherwise leave --host out, and use the SSH tunnel that is printed",
            )
        local = _WILDCARD_HOSTS.get(host, host)
        url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"
        public_url = web_address(public_url, name="--public-url") if public_url else url
        if urlsplit(public_url).path:
            raise InputError(
                "--public-url cannot have a path", "Give Label Studio a host name or port to itself"
            )
        return ServerAddress(host=host, port=port, url=url, public_url=public_url)

    def warning(self) -> str | None:
        """Return a warning if other machines can reach the server."""
        if is_loopback(self.host):
            return None
        return (
            f"anyone who can reach this machine can reach Label Studio on port {self.port}, where "
            "passwords, items and labels travel unencrypted. Use a network that you trust, or put "
            "an HTTPS proxy in front and close that port to others."
        )

    def check_is_free(self) -> None:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            socket.create_server((self.host, self.port), family=family).close()
        except (OSError, TypeError) as error:  # A name that cannot be encoded is a TypeError.
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise InputError(
                    f"port {self.port} is taken", "Choose another with --port"
                ) from None
            raise InputError(
                f"this account cannot listen on {quote(self.host)}, port {self.port}",
                "Give --host an address of this machine, and --port a number above 1023",
            ) from None


class Owner(Schema):
    """The credentials of the server's first account: the content of ``owner.toml``."""

    email: str = Field(min_length=3)
    password: str = Field(min_length=1, repr=False)


def owner_file() -> Path:
    return studio_folder() / "owner.toml"


def _data_folder() -> Path:
    return studio_folder() / "data"


def log_file() -> Path:
    return studio_folder() / "server.log"


def owner() -> Owner:
    """Return the owner's credentials, which are generated on first use."""
    if not owner_file().exists():
        _write_private(
            owner_file(), Owner(email="owner@localhost", password=secrets.token_urlsafe(18))
        )
    return read_toml(owner_file(), Owner)


@contextmanager
def _claim() -> Iterator[bool]:
    """Lock the studio's folder for the block. Yield False if another process has it."""
    for private in (studio_folder(), _data_folder()):
        private.mkdir(parents=True, exist_ok=True)
        private.chmod(0o700)
    lock = running_lock()
    try:
        lock.acquire(timeout=1)  # `running_server` holds it for an instant.
    except Timeout:
        yield False
        return
    try:
        record_file().unlink(missing_ok=True)
        yield True
    finally:
        record_file().unlink(missing_ok=True)
        lock.release()


def _write_private(path: Path, content: Schema) -> None:
    write_text(path, tomli_w.dumps({"format": FORMAT, **content.model_dump()}))
    path.chmod(0o600)


def serve(
    address: ServerAddress, *, say: Callable[[str], None], show: Callable[[RunningServer], None]
) -> None:
    """Serve until interrupted, and call ``show`` once the server is ready.

    If a studio is already running, only show that one. ``say`` prints messages of progress.
    """
    try:
        with _claim() as claimed:
            if claimed:
                _start_and_wait(address, say, show)
            elif other := running_server():
                say("Label Studio is already running. To change its options, stop it first.")
                show(other)
            else:
                raise InputError("`judgekit studio` is already starting", "Wait for it")
    except OSError as error:
        raise InputError(
            f"cannot be used ({str(error.strerror).lower()})",
            "Check the path, its permissions and the space on the disk",
            where=error.filename or studio_folder(),
        ) from None


def environment(address: ServerAddress) -> dict[str, str]:
    """Return the server's environment variables.

    HOST stays unset: pages would load from that address alone, and so fail through a tunnel.
    """
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **_SETTINGS,
        "HOME": str(_data_folder()),
        "BASE_DATA_DIR": str(_data_folder()),
        # Browsers leave the scheme's usual port out of an origin.
        "CSRF_TRUSTED_ORIGINS": address.public_url.removesuffix(
            ":443" if address.public_url.startswith("https") else ":80"
        ),
    }


def _start_and_wait(
    address: ServerAddress, say: Callable[[str], None], show: Callable[[RunningServer], None]
) -> None:
    address.check_is_free()
    settings = {"host": address.host, "port": address.port, **owner().model_dump()}
    python = installed_python(say)
    say("Starting Label Studio. This can take a minute or two.")
    with _server_process(python, address) as server:
        assert server.stdin
        assert server.stdout
        with suppress(BrokenPipeError):
            server.stdin.write(json.dumps(settings).encode() + b"\n")
        if key := server.stdout.readline().decode().strip():
            running = RunningServer(url=address.url, public_url=address.public_url, key=key)
            _write_private(record_file(), running)
            show(running)
            say("Leave this running while people label. Ctrl-C stops it, and keeps everything.")
            server.wait()
    raise InputError(
        "Label Studio stopped by itself" if key else "Label Studio did not start",
        f"See {log_file()}, then run the same command again",
    )


@contextmanager
def _server_process(python: Path, address: ServerAddress) -> Iterator[subprocess.Popen[bytes]]:
    log_file().touch(mode=0o600)
    with (
        log_file().open("wb") as log,
        subprocess.Popen(
            [python, "-I", "-X", "utf8", launcher.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=_data_folder(),
            env=environment(address),
            umask=-1 if os.name == "nt" else 0o077,
            start_new_session=True,
        ) as server,
    ):
        try:
            yield server
        finally:
            server.terminate()
            server.wait()
