"""Ordinary PyTorch jobs resume as they would from `torch.save`."""

import copy
import io
import warnings

import numpy as np
import pytest

import libgpm
from libgpm import Checkpoint, Code
from libgpm.checkpoint._export import export
from library.driver import refused


class Job:
    """Its state changes its shape as it trains."""

    def __init__(self, torch, kind, seed):
        torch.manual_seed(seed)
        self.torch, self.kind, nn = torch, kind, torch.nn
        self.dtype = getattr(torch, kind.partition(" ")[2], torch.float32)
        self.model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2)).to(self.dtype)
        if kind == "quantised":
            with warnings.catch_warnings(action="ignore"):
                self.model.qconfig = torch.ao.quantization.get_default_qat_qconfig("x86")
                self.model = torch.ao.quantization.prepare_qat(self.model)
        maker = getattr(torch.optim, kind.split()[0], torch.optim.AdamW)
        self.optimizers = [maker(self.model.parameters(), lr=0.1)]
        if kind == "nested":
            self.optimizers = [maker(self.model[n].parameters(), lr=0.1) for n in (0, 2)]
        self.scaler = torch.amp.GradScaler(torch.empty(0).device.type, enabled=kind == "skipped")
        self.state = {"model": self.model, "optimizers": self, "scaler": self.scaler, "best": None}
        self.state["rng"] = libgpm.RandomState()

    def state_dict(self):
        return {"all": [optimizer.state_dict() for optimizer in self.optimizers]}

    def load_state_dict(self, state):
        for optimizer, own in zip(self.optimizers, state["all"], strict=True):
            optimizer.load_state_dict(own)

    def train(self, step):
        self.model.zero_grad()
        self.model[0].requires_grad_(self.kind != "unfrozen" or step > 1)
        loss = self.model(self.torch.randn(3, 4, dtype=self.dtype)).pow(2).sum()
        self.scaler.scale(loss * (np.inf if self.kind == "skipped" and step == 0 else 1)).backward()
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
        self.scaler.update()
        self.state["best"] = loss.detach()


KINDS = ["plain", "skipped", "unfrozen", "nested", "quantised"]
KINDS += [f"{name} {dtype}" for name in ("NAdam", "ASGD") for dtype in ("bfloat16", "float64")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_resumes_from_any_step_as_from_torch_save(torch, pool, tmp_path, kind):
    job, by_torch = Job(torch, kind, 1), []
    with Checkpoint("run", job.state, pool=pool, disk=tmp_path, keep=4) as checkpoint:
        for step in range(4):
            checkpoint.save(step, wait=step % 2 == 0)
            checkpoint.wait()
            parts = [part.state_dict() for part in (job.model, job, job.scaler)]
            torch.save(parts, file := io.BytesIO())
            by_torch.append((file.getvalue(), job.state["rng"].state_dict(), job.state["best"]))
            job.train(step)
    for step, (data, generators, best) in enumerate(by_torch):
        theirs, ours = Job(torch, kind, 2), Job(torch, kind, 3)
        parts = theirs.model, theirs, theirs.scaler
        for part, saved in zip(parts, torch.load(io.BytesIO(data)), strict=True):
            part.load_state_dict(saved)
        theirs.state["rng"].load_state_dict(generators)
        theirs.train(step)
        for _ in range(2):  # into a fresh job, and then into one that has trained
            with Checkpoint("run", ours.state, pool=pool, disk=tmp_path) as checkpoint:
                assert checkpoint.restore(step=step) == step
            torch.testing.assert_close(ours.state["best"], best, rtol=0, atol=0)
            ours.train(step)
            if step > 0 or kind != "quantised":  # which takes no empty range for a used one
                found, expected = ours.model.state_dict(), theirs.model.state_dict()
                torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_tensor_learning_rate_stays_the_same_tensor(torch, pool):
    def make(rate):
        return torch.optim.Adam([torch.ones(2, requires_grad=True)], torch.tensor(rate))

    Checkpoint("run", {"o": make(0.5)}, pool=pool).save(1)
    rate = (optimizer := make(0.25)).param_groups[0]["lr"]
    Checkpoint("run", {"o": optimizer}, pool=pool).restore()
    assert (optimizer.param_groups[0]["lr"] is rate, rate.item()) == (True, 0.5)
    assert copy.deepcopy(rate) is not rate


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda torch, model: model.double(), "has the type float64"),
        (lambda torch, model: model.append(torch.nn.Linear(2, 2)), "Missing key"),
        (lambda torch, model: model.__setitem__(1, torch.nn.Linear(3, 4)), "size mismatch"),
        (lambda torch, model: model[1].__setattr__("weight", model[0].weight), "now tied"),
    ],
)
def test_another_model_is_refused_and_left_alone(torch, pool, change, words):
    def make():
        return torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))

    Checkpoint("run", {"model": make()}, pool=pool).save(1)
    change(torch, model := make())
    before = copy.deepcopy(model.state_dict())
    with refused(Code.MISMATCH, words):
        Checkpoint("run", {"model": model}, pool=pool).restore()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_new_head_keeps_its_weights_unless_strict(torch, pool):
    def make(outputs):
        return torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, outputs))

    Checkpoint("run", {"model": (saved := make(2))}, pool=pool).save(1)
    head = (model := make(7))[1].weight.clone()
    with pytest.warns(RuntimeWarning, match="not restored: model.1.bias, model.1.weight"):
        Checkpoint("run", {"model": model}, pool=pool).restore(strict=False)
    assert (model[0].weight.equal(saved[0].weight), model[1].weight.equal(head)) == (True, True)


def test_a_tensor_over_read_only_memory_is_refused(torch, pool, tmp_path):
    np.save(tmp_path / "a.npy", np.ones(9))
    with warnings.catch_warnings(action="ignore"):
        tensor = torch.from_numpy(np.load(tmp_path / "a.npy", mmap_mode="r"))
    with Checkpoint("run", {"a": tensor}, pool=pool) as checkpoint:
        checkpoint.save(1)
        with refused(Code.INVALID_ARGUMENT, "read-only"):
            checkpoint.restore()


def test_tensors_with_an_offset_into_no_memory_are_refused(torch, pool):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *_):
            raise NotImplementedError

    (freed := torch.ones(9)[4:]).untyped_storage().resize_(0)
    (shrunk := torch.ones(9)[4:]).untyped_storage().resize_(shrunk.nbytes)
    for tensor in (
        torch.Tensor._make_wrapper_subclass(Wrapper, (4,), (1,), storage_offset=8),
        freed,
        shrunk,
    ):
        with refused(Code.INVALID_ARGUMENT, "Cannot save a: .*memory of its own"):
            Checkpoint("run", {"a": tensor}, pool=pool)


def test_a_storage_that_shrinks_between_saves_is_refused(torch, pool):
    with Checkpoint("run", {"a": (tensor := torch.ones(4096))}, pool=pool) as checkpoint:
        checkpoint.save(1)
        tensor.untyped_storage().resize_(tensor.nbytes - 4)
        with refused(Code.INVALID_ARGUMENT, "Cannot save a: .*memory of its own"):
            checkpoint.save(2)
    assert libgpm.info("run", pool=pool)["step"] == 1


def test_load_gives_tensors_of_any_type_and_keeps_ties(torch, pool):
    tied = torch.arange(6.0).reshape(2, 3).T.bfloat16()
    generator = torch.Generator()
    state = {"a": tied, "b": tied, "type": torch.int8, "size": tied.shape, "g": generator}
    Checkpoint("run", state, pool=pool).save(1)
    found = libgpm.load("run", pool=pool, device=tied.device)
    assert (found["a"] is found["b"], found["a"].equal(tied)) == (True, True)
    assert (found["type"], repr(found["size"])) == (torch.int8, "torch.Size([3, 2])")
    assert libgpm.load("run", pool=pool, only="g").equal(generator.get_state())


def test_from_pretrained_loads_an_exported_model(torch, pool, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=2, n_embd=8, n_head=2, vocab_size=11)
    model = transformers.GPT2LMHeadModel(config)
    Checkpoint("run", {"model": model, "epoch": 1}, pool=pool).save(1)
    config.save_pretrained(tmp_path)
    export("run", tmp_path / "model.safetensors", pool, only=["model"])
    loaded, report = type(model).from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    torch.testing.assert_close(
        loaded.state_dict(), model.state_dict(), rtol=0, atol=0, check_device=False
    )
