"""A TCP proxy that adds a round-trip time and no limit on bandwidth. Arguments: PORT TARGET_PORT MILLISECONDS."""

import asyncio
import contextlib
import sys


async def delay(reader, writer, seconds):
    loop, queue = asyncio.get_running_loop(), asyncio.Queue(256)

    async def receive():
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 20):
                await queue.put((loop.time() + seconds, data))
        await queue.put((loop.time() + seconds, b""))

    receiving = asyncio.create_task(receive())
    with contextlib.suppress(OSError):
        while True:
            due, data = await queue.get()
            await asyncio.sleep(due - loop.time())
            if not data:
                writer.write_eof()
                break
            writer.write(data)
            await writer.drain()
    receiving.cancel()


async def main(port, target, milliseconds):
    async def connect(*client):
        server = await asyncio.open_connection("127.0.0.1", target, limit=1 << 20)
        one_way = milliseconds / 2000
        await asyncio.gather(delay(client[0], server[1], one_way), delay(server[0], client[1], one_way))
        client[1].close()
        server[1].close()

    await (await asyncio.start_server(connect, "127.0.0.1", port, limit=1 << 20)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
