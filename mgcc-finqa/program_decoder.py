"""The LSTM that writes a program: operator, operand, operand, …, end.

Attention follows the LSTM and does not feed back into it, so training runs the whole program in one call.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_mgcc import MGCCConfig

# The layout of the tokenizer's SYMBOLS. Actions from NUM_SYMBOLS on point at candidates.
END, FIRST_OPERATOR, GREATER, FIRST_TABLE_OPERATOR, NONE, FIRST_RESULT, FIRST_CONSTANT, NUM_SYMBOLS = (
    0,
    1,
    6,
    7,
    11,
    12,
    17,
    35,
)
MAX_STEPS = FIRST_CONSTANT - FIRST_RESULT + 1
MAX_ACTIONS = 3 * MAX_STEPS + 1
WHOLE_ROW = 4
NUM_RELATIONS = 7
FORBIDDEN = -1e4


class Memory(NamedTuple):
    """What the decoder reads of the input, computed once."""

    start: Tensor  # [batch, size]
    keys: Tensor  # [batch, heads, length, head size]
    values: Tensor
    mask: Tensor  # [batch, 1, 1, length]
    actions: Tensor  # [batch, symbols + candidates, size]
    candidates: Tensor  # [batch, candidates, 4]: position, reading, unit, column


def allowed_actions(prefix: Tensor, candidates: Tensor) -> Tensor:
    """The grammar: what may come at each place of `prefix` [batch, beams, t], as [batch, beams, t + 1, actions]."""
    place = torch.arange(prefix.shape[2] + 1, device=prefix.device)
    step, phase = (place // 3)[:, None], (place % 3)[:, None]
    operator = F.pad(prefix, (1, 0), value=NONE)[:, :, ((place - 1) // 3 * 3 + 1).clamp(min=0), None]
    action = torch.arange(NUM_SYMBOLS + candidates.shape[1], device=prefix.device)
    real, whole = candidates[..., 0] > 0, candidates[..., 1] == WHOLE_ROW
    rows = F.pad(real & whole, (NUM_SYMBOLS, 0))[:, None, None]
    numbers = F.pad(real & ~whole, (NUM_SYMBOLS, 0))[:, None, None]

    operators = (
        (action >= FIRST_OPERATOR) & (action < NONE) & ((action < FIRST_TABLE_OPERATOR) | rows.any(-1, keepdim=True))
    )
    operators = (operators & (step < MAX_STEPS) & (operator != GREATER)) | ((action == END) & (step > 0))
    only_rows = rows.any(-1, keepdim=True) & ~numbers.any(-1, keepdim=True)
    operators = operators & ~(only_rows & (step == 0) & (action < FIRST_TABLE_OPERATOR))
    results = (action >= FIRST_RESULT) & (action < FIRST_RESULT + step)
    operands = numbers | results | ((action >= FIRST_CONSTANT) & (action < NUM_SYMBOLS))
    operands = torch.where(operator >= FIRST_TABLE_OPERATOR, torch.where(phase == 1, rows, action == NONE), operands)
    return torch.where(operator == END, action == END, torch.where(phase == 0, operators, operands))


def _relations(prefix: Tensor, candidates: Tensor) -> Tensor:
    """How each candidate stands to the one last pointed at: [batch, beams, t + 1, candidates, NUM_RELATIONS]."""
    pointed = F.pad(prefix, (1, 0)) - NUM_SYMBOLS
    place = torch.arange(pointed.shape[2], device=prefix.device)
    last = pointed.gather(2, (place * (pointed >= 0)).cummax(2).values)
    index = torch.arange(candidates.shape[1], device=prefix.device)
    theirs = candidates.gather(1, last.clamp(min=0).flatten(1)[..., None].expand(-1, -1, 4)).view(*last.shape, 1, 4)
    ours = candidates[:, None, None]
    same = ours == theirs
    used = (pointed[..., None] == index).cumsum(2) > 0
    relations = [used, same[..., 0], same[..., 1], same[..., 2], same[..., 3] & (ours[..., 3] >= 0)]
    relations += [ours[..., 0] > theirs[..., 0], ours[..., 2] == theirs[..., 2] + 1]
    return torch.stack(relations, -1) & (last >= 0)[..., None, None]


def _unshare(lstm: nn.Module, state: dict[str, Tensor], prefix: str, metadata: object) -> None:
    """cuDNN keeps an LSTM's weights as views of one buffer, which safetensors refuses to save."""
    state.update({name: tensor.clone() for name, tensor in state.items() if name.startswith(prefix) and tensor.is_cuda})


class ProgramDecoder(nn.Module):
    def __init__(self, config: MGCCConfig) -> None:
        super().__init__()
        size = config.decoder_size
        self.heads = config.decoder_heads
        self.start = nn.Linear(config.hidden_size, size)
        self.key_value = nn.Linear(config.hidden_size, 2 * size)
        self.candidate = nn.Linear(config.hidden_size, size)
        self.readings = nn.Embedding(WHOLE_ROW + 1, size)
        self.candidate_mix = nn.Linear(size, size)
        self.symbols = nn.Embedding(NUM_SYMBOLS, size)
        self.places = nn.Embedding(MAX_ACTIONS, size)
        self.action_norm = nn.LayerNorm(size)
        self.lstm = nn.LSTM(size, size, batch_first=True)
        self.lstm.register_state_dict_post_hook(_unshare)
        self.state_norm = nn.LayerNorm(size)
        self.query = nn.Linear(size, size)
        self.combine = nn.Linear(2 * size, size)
        self.output = nn.Linear(size, size)
        self.result = nn.Linear(size, size)
        self.relations = nn.Linear(size, NUM_RELATIONS)
        self.dropout = nn.Dropout(config.dropout)

    def remember(self, hidden: Tensor, segments: Tensor, candidates: Tensor) -> Memory:
        keys, values = self.key_value(hidden).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        pointed = hidden.gather(1, candidates[..., :1].expand(-1, -1, hidden.shape[2]))
        pointed = self.candidate(self.dropout(pointed)) + 10 * self.readings(candidates[..., 1])
        pointed = pointed + self.candidate_mix(F.gelu(pointed))
        actions = self.action_norm(torch.cat([self.symbols.weight.expand(len(hidden), -1, -1), pointed], 1))
        return Memory(self.start(hidden[:, 0]), keys, values, (segments >= 0)[:, None, None], actions, candidates)

    def forward(self, memory: Memory, prefix: Tensor, bias: Tensor | None = None) -> Tensor:
        """Log-probabilities of the action at each place of `prefix` [batch, beams, t]: [batch, beams, t + 1, actions].

        `bias` [batch, candidates] is added to the pointers' logits.
        """
        batch, beams, length = prefix.shape
        size = memory.actions.shape[2]
        inputs = memory.actions.gather(1, prefix.flatten(1)[..., None].expand(-1, -1, size)).view(
            batch, beams, length, size
        )
        inputs = F.pad(inputs, (0, 0, 1, 0)) + memory.start[:, None, None] + 10 * self.places.weight[: length + 1]
        states = self.state_norm(self.lstm(self.dropout(inputs).flatten(0, 1))[0]).view(batch, -1, size)

        query = self.query(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        context = (
            F.scaled_dot_product_attention(query, memory.keys, memory.values, memory.mask).transpose(1, 2).flatten(2)
        )
        mixed = self.dropout(states + context + F.gelu(self.combine(torch.cat([states, context], -1))))
        output = self.output(mixed) * size**-0.5
        logits = (output @ memory.actions.transpose(1, 2)).view(batch, beams, length + 1, -1)

        # `#k` is known by the LSTM's state on finishing step k, as well as by its embedding.
        finished = self.result(states.view(batch, beams, length + 1, size)[:, :, 3 : 3 * MAX_STEPS : 3])
        results = output.view(batch, beams, length + 1, size) @ finished.transpose(2, 3)
        logits = logits + F.pad(results, (FIRST_RESULT, logits.shape[3] - FIRST_RESULT - results.shape[3]))

        pointers = (
            _relations(prefix, memory.candidates) * self.relations(mixed).view(batch, beams, length + 1, 1, -1)
        ).sum(-1)
        logits = logits + F.pad(pointers if bias is None else pointers + bias[:, None, None], (NUM_SYMBOLS, 0))
        return logits.masked_fill(~allowed_actions(prefix, memory.candidates), FORBIDDEN).log_softmax(-1)

    def beam_search(
        self, memory: Memory, beam_size: int, bias: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """For each input, programs (without their end) and their log-probabilities, best first."""
        prefix = memory.candidates.new_zeros(len(memory.start), 1, 0)
        scores = memory.start.new_zeros(len(memory.start), 1)
        for place in range(MAX_ACTIONS):
            totals = scores[..., None] + self(memory, prefix, bias)[:, :, -1]
            scores, best = totals.flatten(1).topk(min(beam_size, totals[0].numel()))
            beam, action = best // totals.shape[2], best % totals.shape[2]
            prefix = torch.cat([prefix.gather(1, beam[..., None].expand(-1, -1, place)), action[..., None]], 2)
            if place % 3 == 0 and ((action == END) | (scores < FORBIDDEN / 2)).all():
                break
        return [
            [
                (actions[: actions.index(END)], score)
                for actions, score in zip(*row, strict=True)
                if score > FORBIDDEN / 2
            ]
            for row in zip(prefix.tolist(), scores.tolist(), strict=True)
        ]
