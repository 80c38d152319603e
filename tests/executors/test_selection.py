"""Finding a cluster, against stand-ins for its head."""

import socket
import sys
import threading
from types import SimpleNamespace

import pytest
from executors.processes import Process

from distboost import DistboostError, Placement
from distboost.executors import selection
from distboost.executors.addresses import cluster_file

SETTINGS = bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Gives the address of a server that answers one caller with these bytes, or with None never."""
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.setattr(selection, "ANSWER_SECONDS", 3)
    cluster_file().parent.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer(reply):
            with server.accept()[0] as line:
                line.recv(100)
                line.sendall(reply)

        def start(reply):
            if reply is not None:
                threading.Thread(target=answer, args=(reply,), daemon=True).start()
            return f"127.0.0.1:{server.getsockname()[1]}"

        yield start


def find(**placement):
    said = []
    return selection.find_cluster(Placement(**placement), said.append), said


def test_the_flag_goes_before_the_variable_and_that_before_the_file(serve, monkeypatch):
    assert find(discover=True) == (None, [])
    cluster_file().write_text(address := serve(SETTINGS))
    assert find(discover=True) == (address, [])
    cluster_file().write_text("stale")
    monkeypatch.setenv("RAY_ADDRESS", serve(SETTINGS))
    assert find(discover=True) == (address, [])
    monkeypatch.setenv("RAY_ADDRESS", "stale")
    assert find(address=serve(SETTINGS)) == (address, [])
    assert find() == (None, [])


@pytest.mark.parametrize("reply", [None, b"", b"HTTP/1.1 400 Bad Request\r\n"])
def test_a_stale_file_means_local_mode_and_one_line(serve, reply):
    cluster_file().write_text(serve(reply))
    address, (line,) = find(discover=True)
    assert address is None and "stale" in line


def test_an_address_that_does_not_answer_is_an_error(serve, monkeypatch):
    for address, cause in [("auto", "no cluster was started"), ("head", "not an address"), ("ray://head:1", "URL")]:
        with pytest.raises(DistboostError, match=f"--address {address}: .*{cause}"):
            find(address=address)
    monkeypatch.setenv("RAY_ADDRESS", serve(b"SSH-2.0"))
    with pytest.raises(DistboostError, match=r"RAY_ADDRESS .*no Ray cluster answers"):
        find(discover=True)


def test_an_answer_may_come_a_byte_at_a_time_and_needs_no_flag_that_windows_refuses(serve, monkeypatch):
    receive = socket.socket.recv_into
    monkeypatch.setattr(socket.socket, "recv_into", lambda line, buffer: receive(line, buffer, 1))
    monkeypatch.delattr(socket, "MSG_WAITALL")
    assert find(address=(address := serve(SETTINGS))) == (address, [])


@pytest.mark.parametrize(
    ("process", "outcome"), [("raylet.exe", "joined"), ("raylet", "joined"), ("ray", "not a node")]
)
def test_a_node_is_known_by_its_raylet(process, outcome, monkeypatch):
    from distboost.executors.ray import connection

    def join(address):
        raise DistboostError("joined")

    monkeypatch.setattr("psutil.process_iter", lambda _: [SimpleNamespace(info={"name": process})])
    monkeypatch.setattr(connection, "_join", join)
    monkeypatch.setattr(connection, "_leave", lambda address: None)
    with pytest.raises(DistboostError, match=outcome), connection.connected("head:1"):
        pass


def test_local_mode_does_not_import_ray(serve, small_npz, tmp_path):
    cluster_file().write_text(serve(b""))
    code = "import sys; from distboost.cli.main import main; sys.exit(main() or 'ray' in sys.modules)"
    with Process(sys.executable, "-c", code, "train", small_npz, "--rounds", 2, "--out", tmp_path / "run") as run:
        assert "Local mode" in run.finish()
