"""A relay to a PostgreSQL server that delays what it passes on, as a network would."""

import asyncio
import multiprocessing
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.synchronize import Event

import psycopg
from psycopg.conninfo import make_conninfo

CHUNK = 1 << 18


async def pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(64)
    now = asyncio.get_running_loop().time

    async def receive() -> None:
        with suppress(ConnectionError):
            while data := await reader.read(CHUNK):
                await under_way.put((now() + delay, data))
        await under_way.put((now() + delay, b""))

    receiving = asyncio.create_task(receive())
    with suppress(ConnectionError):
        while (packet := await under_way.get())[1]:
            await asyncio.sleep(packet[0] - now())
            writer.write(packet[1])
            await writer.drain()
    receiving.cancel()
    writer.close()


def serve(folder: str, host: str, port: int, delay: float, ready: Event) -> None:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await (
            asyncio.open_unix_connection(f"{host}/.s.PGSQL.{port}", limit=CHUNK)
            if host.startswith("/")
            else asyncio.open_connection(host, port, limit=CHUNK)
        )
        await asyncio.gather(pass_on(reader, requests, delay), pass_on(answers, writer, delay))

    async def listen() -> None:
        server = await asyncio.start_unix_server(relay, f"{folder}/.s.PGSQL.{port}", limit=CHUNK)
        ready.set()
        await server.serve_forever()

    asyncio.run(listen())


@contextmanager
def delayed(dsn: str, milliseconds: float) -> Iterator[str]:
    """A DSN on which each round trip takes that much longer, and up to a millisecond more each way."""
    with psycopg.connect(dsn) as connection:
        host, port = connection.info.host, connection.info.port
    with tempfile.TemporaryDirectory() as folder:
        ready = multiprocessing.Event()
        relay = multiprocessing.Process(target=serve, args=(folder, host, port, milliseconds / 2000, ready))
        relay.start()
        try:
            ready.wait()
            yield make_conninfo(dsn, host=folder, port=port)
        finally:
            relay.terminate()
