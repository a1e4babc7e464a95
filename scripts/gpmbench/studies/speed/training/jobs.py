"""The training jobs that are checkpointed. Their weights are random, and nothing is downloaded."""

import math
from functools import partial
from typing import Any, NamedTuple

from gpmbench.studies.speed.peers import imported, torch_for

GPT2 = "transformers.models.gpt2.modeling_gpt2"


class Job:
    """A model under a fused Adam. Building one starts CUDA, unless `device` is "cpu"."""

    model: Any
    optimizer: Any

    def __init__(self, device: str, seed: int) -> None:
        self.torch, self.device = torch_for(device), device
        self.torch.manual_seed(seed)

    def loss(self) -> Any:
        raise NotImplementedError

    def backward(self) -> Any:
        with self.torch.autocast(self.device, self.torch.bfloat16, enabled=self.device == "cuda"):
            loss = self.loss()
        self.optimizer.zero_grad()
        loss.backward()
        return loss

    def step_at_random(self) -> None:
        """Gives the optimiser its state, without the time that a first real step takes."""
        for weights in self.model.parameters():
            weights.grad = self.torch.randn_like(weights)
        self.optimizer.step()
        self.optimizer.zero_grad()

    @property
    def size(self) -> int:
        """Of the weights and Adam's two moments."""
        return 3 * sum(weights.nbytes for weights in self.model.parameters())

    def state(self) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"], strict=False)  # a tied name may be missing
        self.optimizer.load_state_dict(state["optimizer"])

    def give_optimizer_its_state(self) -> None:
        """Uninitialised, which costs less than the step by which PyTorch's helpers make it."""
        for weights in self.model.parameters():
            if not (state := self.optimizer.state[weights]):
                state["step"] = self.torch.empty((), device=self.device)
                state |= {key: self.torch.empty_like(weights) for key in ("exp_avg", "exp_avg_sq")}

    def fingerprint(self) -> list[int]:
        """Each tensor's words, summed with weights that tell their places apart."""
        tensors = []
        for weights in self.model.parameters():
            state = self.optimizer.state.get(weights, {})
            tensors += [weights.detach(), *(state[key] for key in sorted(state))]
        words = (tensor.to(self.device).reshape(-1).view(self.torch.int32) for tensor in tensors)
        sums = [(it * self.torch.arange(1, len(it) + 1, device=it.device)).sum() for it in words]
        return list(self.torch.stack(sums).tolist())

    def wait(self) -> None:
        """For the training's own stream, and not for copies beside it."""
        if self.device == "cuda":
            self.torch.cuda.current_stream().synchronize()


class Perceptron(Job):
    """Its state has about `size` bytes, and on a GPU a step is shorter than the copy of that."""

    LAYERS = 20

    def __init__(self, device: str, seed: int, size: int) -> None:
        super().__init__(device, seed)
        torch, width = self.torch, math.isqrt(size // (12 * self.LAYERS)) // 64 * 64
        kinds = (partial(torch.nn.Linear, width), torch.nn.LayerNorm, lambda _: torch.nn.GELU())
        with torch.device(device):
            self.model = torch.nn.Sequential(*(k(width) for _ in range(self.LAYERS) for k in kinds))
            self.batch = torch.randn(4 * width, width)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 1e-4, fused=True)

    def loss(self) -> Any:
        return self.torch.nn.functional.mse_loss(self.model(self.batch), self.batch)


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    batch: int
    tokens: int

    @property
    def state_bytes(self) -> int:
        """Nearly: it leaves out the biases and the norms."""
        return 12 * self.width * (12 * self.layers * self.width + self.vocabulary + self.tokens)


LARGE = Shape(36, 1280, 20, 50257, 8, 1024)
SHAPES = {
    "smoke": Shape(2, 32, 2, 101, 2, 8),
    "small": Shape(12, 768, 12, 50257, 4, 1024),
    "standard": LARGE,
    "paper": LARGE,
}
"""By scale. The last are GPT-2 small and GPT-2 large."""


class Gpt2(Job):
    """Hugging Face's model with its usual settings, under AdamW."""

    def __init__(self, device: str, seed: int, shape: Shape) -> None:
        super().__init__(device, seed)
        torch, models = self.torch, imported(GPT2, "transformers")
        sizes = {"n_layer": shape.layers, "n_embd": shape.width, "n_head": shape.heads}
        sizes |= {"vocab_size": shape.vocabulary, "n_positions": shape.tokens}
        config = models.GPT2Config(use_cache=False, bos_token_id=0, eos_token_id=0, **sizes)
        with torch.device(device):
            self.model = models.GPT2LMHeadModel(config).train()
            self.tokens = torch.randint(shape.vocabulary, (shape.batch, shape.tokens))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4, fused=True)

    def loss(self) -> Any:
        return self.model(self.tokens, labels=self.tokens).loss


class ManyTensors(Job):
    """No model, but many small tensors, of which one is replaced before each save."""

    model = optimizer = None

    def __init__(self, device: str, seed: int, count: int) -> None:
        super().__init__(device, seed)
        self._tensors = {f"t{index}": self._new() for index in range(count)}

    def _new(self) -> Any:
        return self.torch.randn(1024, device=self.device)

    def replace_one(self) -> None:
        self._tensors["t7"] = self._new()

    @property
    def size(self) -> int:
        return sum(tensor.nbytes for tensor in self._tensors.values())

    def state(self) -> dict[str, Any]:
        return {"model": self._tensors}

    def load(self, state: dict[str, Any]) -> None:
        self._tensors |= {key: tensor.to(self.device) for key, tensor in state["model"].items()}

    def give_optimizer_its_state(self) -> None:
        pass

    def fingerprint(self) -> list[int]:
        words = self.torch.stack(list(self._tensors.values())).view(self.torch.int32)
        return list(words.sum(1).tolist())
