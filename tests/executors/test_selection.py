"""Finding a cluster, against stand-ins for its head."""

import socket
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest
from executors.processes import Process

from distboost import DistboostError, Placement
from distboost.executors import addresses, selection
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


def test_a_node_with_a_temp_dir_of_its_own_is_found_but_not_a_private_one(serve, tmp_path, monkeypatch):
    def raylet(folder, started, user=psutil.Process().username()):  # noqa: B008
        (tmp_path / folder).mkdir()
        command = ["raylet", f"--temp_dir={tmp_path / folder}"]
        return SimpleNamespace(cmdline=lambda: command, create_time=lambda: started, username=lambda: user)

    nodes = [raylet("older", 0), raylet("moved", 1), raylet("private", 2), raylet("foreign", 3, "someone else")]
    monkeypatch.setattr(addresses, "raylets", lambda: nodes)
    for folder, address in {"older": "stale", "foreign": "stale", "moved": serve(SETTINGS)}.items():
        (tmp_path / folder / cluster_file().name).write_text(address)
    assert find(discover=True) == (None, [])  # RAY_TMPDIR says where to look
    monkeypatch.delenv("RAY_TMPDIR")
    assert find(discover=True) == (address, [])


def test_a_ray_client_connection_is_refused_in_one_line(monkeypatch):
    from ray.util import client

    monkeypatch.setattr(client.ray, "is_connected", lambda: True)
    for placement in {"address": "auto"}, {"address": "head:1"}, {"discover": True}:
        with pytest.raises(DistboostError, match=r"^this process is connected through Ray Client.*submit`$"):
            find(**placement)
    assert find() == (None, [])


def test_without_ray_a_cluster_is_passed_over_or_refused(serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    cluster_file().write_text(address := serve(None))
    assert find(discover=True) == (None, [])
    with pytest.raises(DistboostError, match="needs Ray, which is not installed"):
        find(address=address)


def test_local_mode_does_not_import_ray(serve, small_npz, tmp_path):
    cluster_file().write_text(serve(b""))
    code = "import sys; from distboost.cli.main import main; sys.exit(main() or 'ray' in sys.modules)"
    with Process(sys.executable, "-c", code, "train", small_npz, "--rounds", 2, "--out", tmp_path / "run") as run:
        assert "Local mode" in run.finish()
