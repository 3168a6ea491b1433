"""Describing the actor's and the critic's networks."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from shappy_lab.config import Cfg, Count, NonNegative, Positive, configclass
from shappy_lab.errors import ConfigError

if TYPE_CHECKING:
    from shappy_lab.rl.networks.encoder import Encoder, EncoderPart
    from shappy_lab.rl.networks.layout import ObservationLayout

Width = Annotated[int, Field(gt=0, le=16384)]
Widths = Annotated[list[Width], Field(min_length=1)]
Names = Annotated[list[str], Field(min_length=1)]
"""Observations, each named as `group`, `group/term`, or `term` in whichever group has it."""


@configclass
class EncoderCfg(Cfg):
    """A network in front of the actor, with what trains it. Each published method is a subclass."""

    direct_frames: Count | None = 3
    """How many of the newest frames the actor reads beside the encoder's code. `None` is all of them."""

    def encoder(self, layout: "ObservationLayout") -> "Encoder":
        """The network, which is exported with the actor."""
        raise NotImplementedError

    def part(self, layout: "ObservationLayout", encoder: Any) -> "EncoderPart":
        """The losses, and the networks that only training needs."""
        raise NotImplementedError


@configclass
class ExpertsCfg(Cfg):
    """Experts in place of the output layer: Σ softmax(gate(h))ᵢ · expertᵢ(h), of the last hidden layer h."""

    count: Annotated[int, Field(ge=2, le=64)] = 6
    hidden_dims: Widths = [64]
    balance_weight: NonNegative = 1.0
    """On the mean over experts of (batch mean of its gate − 1 / count)²."""
    matched_mlp: bool = False
    """For comparison, build plain layers with as many parameters in place of the experts."""


@configclass
class RslRlModelCfg(Cfg):
    hidden_dims: Widths = [512, 256, 128]
    activation: Literal["elu", "relu", "tanh", "sigmoid", "selu", "gelu", "swish"] = "elu"
    obs_normalization: bool = True
    rnn_type: Literal["gru", "lstm"] | None = None
    """If set, one recurrent layer comes before the hidden layers."""
    rnn_hidden_dim: Width = 128
    output_gain: Positive = 1.0
    """Multiplies the last layer's initial weights. A small value starts an actor near the default pose."""
    encoder: EncoderCfg | None = None
    experts: ExpertsCfg | None = None

    def check(self) -> None:
        if self.encoder is not None and self.rnn_type is not None:
            raise ConfigError("an encoder takes the place of a recurrent layer; set rnn_type=None")

    def is_plain(self) -> bool:
        """Whether it is an MLP and nothing else."""
        return self.encoder is None and self.experts is None and self.rnn_type is None

    def is_pairable(self) -> bool:
        """Whether it is a plain MLP whose hidden units can be paired, as tied weights need."""
        return self.is_plain() and not any(width % 2 for width in self.hidden_dims)

    def to_rsl_rl(self) -> dict[str, Any]:
        common = {key: getattr(self, key) for key in ("hidden_dims", "activation", "obs_normalization")}
        if self.rnn_type is None:
            return {"class_name": "MLPModel", **common}
        return {"class_name": "RNNModel", "rnn_type": self.rnn_type, "rnn_hidden_dim": self.rnn_hidden_dim, **common}
