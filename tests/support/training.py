"""A small training run. As a program it is one of two ranks, which save their sharded state."""

import os
import sys

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict

import fieldwarp as fw


def start():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(90, 201), torch.nn.Linear(201, 3))


def train(model, optimizer, steps, place=lambda gradient, _: gradient):
    """Make steps with given gradients, which makes no sum depend on the number of ranks."""
    for step in steps:
        torch.manual_seed(step)
        for parameter in model.parameters():
            parameter.grad = place(torch.randn(parameter.shape), parameter) + parameter.detach()
        optimizer.step()


def state_of(model, optimizer):
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))


def main(rank):
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    store = torch.distributed.FileStore("meeting", 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    mesh, model = init_device_mesh("cpu", (2,)), start()
    for axis, layer in enumerate(model):
        for name, dimension in ("weight", axis), ("bias", 0):
            spread = distribute_tensor(getattr(layer, name).detach(), mesh, [Shard(dimension)])
            setattr(layer, name, torch.nn.Parameter(spread))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    train(model, optimizer, range(3), lambda x, like: distribute_tensor(x, mesh, like.placements))
    state = state_of(model, optimizer) | {"step": 3}
    writer = fw.sealed.CheckpointWriter(["a/3", "b/3"], signing_key="id", key="key", shards="2+2")
    dcp.async_save(state, storage_writer=writer).result()

    # Each rank loads its half of what one process has saved.
    reader = fw.sealed.CheckpointReader("whole", signer="id.pub", key="key")
    dcp.load({"model": model.state_dict()}, storage_reader=reader)
    assert all(
        map(torch.equal, (x.full_tensor() for x in model.parameters()), start().parameters())
    )

    writer = fw.sealed.CheckpointWriter("mixed", signing_key="id", key=os.urandom(32))
    try:
        dcp.save(state, storage_writer=writer)
    except dcp.CheckpointException as error:
        print(error)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]))
