"""Lee et al. 2020: a temporal convolution over a long history, trained by the policy's own loss."""

from shappy_lab.config import Count, configclass
from shappy_lab.rl.networks.cfg import EncoderCfg, Width
from shappy_lab.rl.networks.encoder import EncoderPart, FeedForward
from shappy_lab.rl.networks.layers import temporal_convolution
from shappy_lab.rl.networks.layout import ObservationLayout


@configclass
class TcnCfg(EncoderCfg):
    latent_dim: Width = 32
    channels: Width = 32
    convolutions: list[tuple[Count, Count]] = [(8, 4), (5, 1), (5, 1)]
    """The kernel and the stride of each. These take 50 frames to 11, 7 and 3."""

    def encoder(self, layout: ObservationLayout) -> FeedForward:
        frames, width = layout.history.shape
        network = temporal_convolution(frames, width, self.channels, self.convolutions, self.latent_dim)
        encoder = FeedForward(layout.frames(), network, {"latent": self.latent_dim})
        encoder.detached = False
        return encoder

    def part(self, layout: ObservationLayout, encoder: FeedForward) -> EncoderPart:
        return EncoderPart()
