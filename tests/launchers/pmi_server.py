"""A launcher that speaks PMI-1 as Flux's RFC 13 has it, and takes the freedoms that it leaves.

    pmi_server.py PROCESSES MAPPING PROGRAM [ARGUMENT...]

MAPPING is the value of PMI_process_mapping, or "absent". It ends no process by itself, fails if a
client breaks a rule, and prints how many requests of each kind the busiest client made.
"""

import collections
import json
import os
import socket
import subprocess
import sys
import threading

SIZE, MAPPING, COMMAND = int(sys.argv[1]), sys.argv[2], sys.argv[3:]
NAME, KEY_MAX, VALUE_MAX = "k" * 200, 64, 256

visible = {} if MAPPING == "absent" else {"PMI_process_mapping": MAPPING}
pending = {}
counts = [collections.Counter() for _ in range(SIZE)]
broken_rules = []
barrier = threading.Barrier(SIZE, action=lambda: visible.update(pending))


def answer(request, count):
    command = request["cmd"]
    assert (command == "init") == (sum(count.values()) == 1), "init comes first, and once"
    assert request.get("kvsname", NAME) == NAME
    if command == "init":
        return "pmi_subversion=1 cmd=response_to_init pmi_version=1"
    if command == "get_maxes":
        return f"cmd=maxes vallen_max={VALUE_MAX} rc=0 keylen_max={KEY_MAX} kvsname_max=256"
    if command == "get_my_kvsname":
        return f"cmd=my_kvsname  old_kvsname=no\tkvsname={NAME} rc=0"
    if command == "put":
        assert len(request["key"]) < KEY_MAX and len(request["value"]) < VALUE_MAX
        assert request["key"] not in pending, "a key is put once"
        pending[request["key"]] = request["value"]
        return "cmd=put_result"
    if command == "get":
        found = visible.get(request["key"])
        return "rc=-1 cmd=get_result" if found is None else f"cmd=get_result src=7 value={found}"
    if command == "barrier_in":
        barrier.wait()
        return "cmd=barrier_out"
    assert command in ("finalize", "abort"), command
    return "cmd=finalize_ack" if command == "finalize" else None


def serve(connection, count):
    try:
        while line := connection.recv(1024).decode():
            assert line.index("\n") == len(line) - 1, "one whole request at a time"
            request = dict(word.split("=", 1) for word in line.split())
            count[request["cmd"]] += 1
            if reply := answer(request, count):
                connection.sendall(reply[:5].encode())
                connection.sendall(reply[5:].encode() + b"\n")
            if request["cmd"] == "finalize":
                break
    except (AssertionError, ValueError) as error:
        broken_rules.append(repr(error))
    connection.close()


def start(rank):
    ours, theirs = socket.socketpair()
    theirs.setblocking(rank % 2 == 0)
    env = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(SIZE)}
    with theirs:
        process = subprocess.Popen(COMMAND, env={**os.environ, **env}, pass_fds=[theirs.fileno()])
    threading.Thread(target=serve, args=(ours, counts[rank]), daemon=True).start()
    return process


statuses = [process.wait() for process in [start(rank) for rank in range(SIZE)]]
most = {kind: max(count[kind] for count in counts) for count in counts for kind in count}
print(json.dumps({"statuses": statuses, "most": most}))
sys.exit("\n".join(broken_rules) or None)
