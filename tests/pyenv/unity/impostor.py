"""An ML-Agents player with one fault, which stays running afterwards: impostor.py FAULT ... --mlagents-port N."""

import struct
import sys
import time
from contextlib import suppress

import grpc
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub

from sonoguide.pyenv.unity.messages import CHANNEL_ID, VERSION, Kind

fault, port = sys.argv[1], sys.argv[-1]
python = UnityToExternalProtoStub(grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]))


def call(**output):
    python.Exchange(UnityMessageProto(header={"status": 200}, unity_output=output))


with suppress(grpc.RpcError):
    version = "0.15.0" if fault == "old-ml-agents" else "1.5.0"
    call(rl_initialization_output={"communication_version": version, "capabilities": {"baseRLCapabilities": True}})
    call()
    hello = CHANNEL_ID.bytes_le + struct.pack("<iBi", 5, Kind.HELLO, VERSION + 1)
    call(rl_output={"side_channel": hello if fault == "newer-messages" else b""})
time.sleep(600)
