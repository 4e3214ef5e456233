import socket

import pytest

from orchestrator.transports.adb.conversation import Conversation


@pytest.mark.skipif(not hasattr(socket, "TCP_QUICKACK"), reason="only Linux has this option")
def test_what_the_server_sends_is_acknowledged_at_once():
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
        server, _ = listener.accept()
        with server:
            conversation = Conversation(client)
            for _ in range(2):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)  # Linux does this after a reply.
                server.sendall(b"OKAY")
                assert conversation.read_exact(4) == b"OKAY"
                assert client.getsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK)
