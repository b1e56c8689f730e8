"""Reading a request's body, up to a limit."""

from starlette.types import Receive

from driftarm.errors import TooLarge

MAX_BODY_BYTES = 8 * 2**20


async def read_body(receive: Receive) -> bytes:
    chunks, size, more = [], 0, True
    while more:
        message = await receive()
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
        if size > MAX_BODY_BYTES:
            raise TooLarge(
                f"The body is larger than {MAX_BODY_BYTES >> 20} MiB. Send fewer or smaller actions."
            )
    return b"".join(chunks)
