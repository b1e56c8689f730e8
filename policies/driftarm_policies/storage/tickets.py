"""A ticket is stored as [its format, the ticket]."""

import msgspec

from driftarm_policies.engine.ticket import Ticket
from driftarm_policies.storage import format_1
from driftarm_policies.storage.codec import UnknownFormat, encoder, load_array

TICKET_FORMAT = 2


def dump_ticket(ticket: Ticket) -> bytes:
    return encoder.encode((TICKET_FORMAT, ticket))


def load_ticket(data: bytes) -> Ticket:
    """Raises `UnknownFormat` for a later release's ticket, and `msgspec.DecodeError` for a damaged one."""
    match _envelope_decoder.decode(data):
        case [number, ticket]:
            if (found := msgspec.msgpack.decode(number, type=int)) != TICKET_FORMAT:
                raise UnknownFormat("A ticket", found, TICKET_FORMAT)
            return _ticket_decoder.decode(ticket)
    return format_1.load_ticket(data)


_envelope_decoder = msgspec.msgpack.Decoder(list[msgspec.Raw])
_ticket_decoder = msgspec.msgpack.Decoder(Ticket, dec_hook=load_array)
