"""Sentences of unequal length, through tiny models that padding can mislead."""

import numpy as np
import pytest
import torch
from literal import factorial
from torch import nn

import neuroabstract as na

CONDITIONS = factorial(3, 4)
WIDTH = 32


class Decoder(nn.Module):
    """Like GPT-2, it hides padding from attention, but numbers tokens from the batch's start."""

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, WIDTH), nn.Embedding(9, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, 2, 16, dropout=0, batch_first=True)

    def forward(self, ids, attention_mask=None):
        states = self.words(ids) + self.places(torch.arange(ids.shape[1]))
        hidden = None if attention_mask is None else attention_mask == 0
        return self.block(states, src_key_padding_mask=hidden)


class Reader(nn.Module):
    """It takes no mask, reads both ways, and has time first."""

    def __init__(self):
        super().__init__()
        self.words, self.block = nn.Embedding(20, 5), nn.GRU(5, 5, bidirectional=True)

    def forward(self, ids):
        return self.block(self.words(ids).transpose(0, 1))[0].transpose(0, 1)


@pytest.fixture
def sentences():
    """Factor a changes the length."""
    torch.manual_seed(0)
    return [torch.randint(1, 20, (3 + 2 * a,)) for a in CONDITIONS["a"]]


def padded(rows, side):
    def pad(row):
        return nn.functional.pad(row, (8 - len(row), 0) if side == "left" else (0, 8 - len(row)))

    ids = torch.stack([pad(row) for row in rows])
    return {"ids": ids, "attention_mask": (ids > 0).long()}


def alone(model, sentences):
    return [model(ids[None])[0].detach().numpy() for ids in sentences]


def patterns(model, inputs, layers="block", **options):
    return na.layer_patterns(model, inputs, CONDITIONS, layers=layers, **options).data


@pytest.mark.parametrize("kind", [Decoder, Reader])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_pattern_is_that_of_the_sentence_alone(sentences, kind, side):
    states = alone(model := kind(), sentences)
    pools = {
        "mean": lambda s: s.mean(0),
        "max": lambda s: s.max(0),
        "first": lambda s: s[0],
        "last": lambda s: s[-1],
        1: lambda s: s[1],
        -2: lambda s: s[-2],
        (lambda batch: batch[:, 1:].std(dim=1)): lambda s: s[1:].std(0, ddof=1),
        "flatten": lambda s: np.pad(s, [(0, 7 - len(s)), (0, 0)]).ravel(),
    }
    for pool, rule in pools.items():
        for size in (1, 3, 64):
            found = patterns(model, padded(sentences, side), pool=pool, batch_size=size)
            np.testing.assert_allclose(found, list(map(rule, states)), atol=1e-5)


def test_a_mask_is_known_by_position_and_in_torchs_own_sense(sentences):
    model, inputs = Decoder(), padded(sentences, "left")
    expected = patterns(model, inputs)
    np.testing.assert_allclose(patterns(model, tuple(inputs.values())), expected, atol=1e-5)
    layer = nn.TransformerEncoderLayer(4, 2, 8)
    vectors, hidden = torch.randn(12, 8, 4), inputs["attention_mask"] == 0
    found = patterns(
        layer, {"src": vectors.transpose(0, 1), "src_key_padding_mask": hidden}, layers=""
    )
    layer.eval()
    expected = [
        layer(row[~gone]).mean(0).detach() for row, gone in zip(vectors, hidden, strict=True)
    ]
    np.testing.assert_allclose(found, np.array(expected), atol=1e-5)


@pytest.mark.parametrize("side", ["left", "right"])
def test_tokens_choose_the_word_of_interest(sentences, side):
    model, inputs = Decoder(), padded(sentences, side)
    word = padded([(torch.arange(len(ids)) >= len(ids) - 2).long() for ids in sentences], side)
    states = alone(model, sentences)
    found = patterns(model, inputs, tokens=word["ids"].numpy() > 0)
    np.testing.assert_allclose(found, [s[-2:].mean(0) for s in states], atol=1e-5)
    found = patterns(model, inputs, tokens=word["ids"], pool="none")
    np.testing.assert_allclose(found, [s[-2:].T for s in states], atol=1e-5)
    with pytest.warns(na.AnalysisWarning, match="3 to 7 steps, so only the first 3"):
        found = patterns(model, inputs, pool="none")
    np.testing.assert_allclose(found, [s[:3].T for s in states], atol=1e-5)


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_without_a_mask_is_warned_of(sentences, side):
    with pytest.warns(na.AnalysisWarning, match="padded with id 0, and there is no mask"):
        patterns(Decoder(), padded(sentences, side)["ids"])


def test_ids_that_are_not_padded_raise_no_warning():
    levels = torch.tensor(CONDITIONS[["a", "b"]].to_numpy())
    for ids in (levels, levels + torch.tensor([0, 3]), torch.hstack([levels + 1, 0 * levels])):
        assert len(patterns(Decoder(), ids)) == 12


def test_a_model_of_fixed_length_keeps_its_padding(sentences):
    class Fixed(Decoder):
        def forward(self, ids, attention_mask):
            return self.block(self.words(ids) + self.places.weight[:8])

    model, inputs = Fixed(), padded(sentences, "right")
    pairs = zip(model(**inputs).detach().numpy(), sentences, strict=True)
    expected = [states[: len(ids)].mean(0) for states, ids in pairs]
    np.testing.assert_allclose(patterns(model, inputs), expected, atol=1e-5)
    with pytest.warns(na.AnalysisWarning, match="cannot run without the padding"):
        patterns(model, padded(sentences, "left"))


def test_a_huge_first_token_is_warned_of_and_the_ways_out_are_quiet(sentences):
    model, inputs = Decoder(), padded(sentences, "right")
    model.block = nn.Identity()
    model.forward = lambda ids, attention_mask: model.block(
        model.words(ids) + model.places(torch.arange(ids.shape[1]))
    )
    with torch.no_grad():
        model.places.weight[0, 7] = 3000
    with pytest.warns(na.AnalysisWarning, match="One huge token .* of a in layer block.*`tokens`"):
        patterns(model, inputs)
    patterns(model, inputs, pool="last")
    patterns(model, inputs, tokens=(torch.arange(8) > 0).expand(12, 8))


def test_a_huge_unit_is_warned_of(rng):
    values = rng.normal(size=(12, WIDTH))
    values[:, 5] = 40 * CONDITIONS["b"]
    with pytest.warns(na.AnalysisWarning, match="One unit .* of b in .*100% in unit 5"):
        found = na.layer_patterns(nn.Identity(), values, CONDITIONS)
    with pytest.warns(na.AnalysisWarning, match="One unit"):
        assert na.parallelism(found, factors=["a", "b"], permutations=0).record["warnings"]


def test_masks_and_pools_that_do_not_fit_are_refused(sentences):
    inputs = padded(sentences, "left")
    padding_only = inputs["attention_mask"].clone()
    padding_only[4] = torch.arange(8) == 0
    cases = [
        ({"tokens": padding_only}, "leaves no token in row 4"),
        ({"tokens": torch.ones(12, 7)}, "12 × 8 values"),
        ({"tokens": inputs["ids"]}, "True or False"),
        ({"pool": 3}, "only 3 tokens"),
        ({"pool": lambda states: states.mean()}, "a row of features"),
        ({"pool": lambda states: states.mean(dim=2)}, "3 to 7 features"),
    ]
    for options, message in cases:
        with pytest.raises(na.InputError, match=message):
            patterns(Decoder(), inputs, **options)


def means(model, sentences):
    return [states.mean(0) for states in alone(model, sentences)]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("lengths", lambda real: real.sum(dim=1)),
        ("padding_mask", lambda real: real == 0),
        ("pad_mask", lambda real: real),
        ("text_attention_mask", lambda real: real[:, None, None]),
        ("attention_mask", lambda real: real.log()),
        ("attention_mask", lambda real: real[:, None] * real[..., None]),
    ],
)
def test_any_mask_marks_the_padding(sentences, name, make):
    model, (ids, real) = Reader(), (t[:, :7] for t in padded(sentences, "right").values())
    found = patterns(model, {"ids": ids, name: make(real)}, layers="")
    np.testing.assert_allclose(found, means(model, sentences), atol=1e-5)


def test_a_mask_that_does_not_say_its_sense_is_settled_by_one_that_does(sentences):
    class Masked(Decoder):
        def forward(self, ids, mask):
            return super().forward(ids, ~mask)

    model, (ids, real) = Masked(), padded(sentences, "left").values()
    with pytest.raises(na.InputError, match=r"`mask` may mark padding.*Add an `attention_mask`"):
        patterns(model, (ids, real == 0))
    found = patterns(model, {"ids": ids, "mask": real == 0, "attention_mask": real})
    expected = [Decoder.forward(model, row[None])[0].mean(0).detach() for row in sentences]
    np.testing.assert_allclose(found, np.array(expected), atol=1e-5)


def test_packed_sequences_and_channels_first(sentences):
    class Packing(Reader):
        def forward(self, ids, lengths):
            self.block(nn.utils.rnn.pack_padded_sequence(self.words(ids), lengths, True, False))

    model, (ids, real) = Packing(), padded(sentences, "right").values()
    expected = [Reader.forward(model, row[None])[0].mean(0).detach() for row in sentences]
    np.testing.assert_allclose(patterns(model, (ids, real.sum(1))), np.array(expected), atol=1e-5)
    filters, signals = nn.Conv1d(5, 4, 2), model.words(ids).mT.detach()
    found = patterns(filters, {"input": signals, "attention_mask": real}, layers="")
    expected = [filters(model.words(row).T).mean(1).detach() for row in sentences]
    np.testing.assert_allclose(found, np.array(expected), atol=1e-5)


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = Decoder(), Decoder()

    def get_encoder(self):
        return self.encoder

    def forward(self, ids, attention_mask=None, decoder_input_ids=None, **masks):
        return self.encoder(ids)[:, :1] + self.decoder(decoder_input_ids)


def test_an_encoder_and_its_decoder_each_lose_their_own_padding(sentences):
    model, inputs, replies = Translator(), padded(sentences, "right"), sentences[::-1]
    ids, real = padded(replies, "left").values()
    both = inputs | {"decoder_input_ids": ids, "decoder_attention_mask": real}
    expected = np.hstack([means(model.encoder, sentences), means(model.decoder, replies)])
    np.testing.assert_allclose(patterns(model, both, "*.block"), expected, atol=1e-5)
    found = patterns(model, both, "decoder", tokens=(torch.arange(8) == 7).expand(12, 8))
    np.testing.assert_allclose(found, [s[-1] for s in alone(model.decoder, replies)], atol=1e-5)
    found = patterns(model, inputs, "encoder.block")
    np.testing.assert_allclose(found, expected[:, :WIDTH], atol=1e-5)
    with pytest.raises(na.InputError, match="needs `decoder_input_ids`"):
        patterns(model, inputs, "decoder.block")
    with pytest.warns(na.AnalysisWarning, match="padded with id 0.*`decoder_attention_mask`"):
        patterns(model, inputs | {"decoder_input_ids": ids}, "decoder.block")


class Growing(nn.Module):
    """It adds places to the tokens, and its block treats each place alone."""

    def __init__(self, grow):
        super().__init__()
        self.words, self.block, self.grow = nn.Embedding(20, 6), nn.Linear(6, 6), grow

    def forward(self, ids):
        return self.block(self.grow(self.words(ids)))

    def alone(self, sentences):
        return [self.block(self.words(ids)).detach().numpy() for ids in sentences]


@pytest.mark.parametrize(
    "grow",
    [
        lambda x: nn.functional.pad(x, (0, 0, 0, -x.shape[1] % 4)),
        lambda x: nn.functional.pad(x, (0, 0, 2, 0)),
        lambda x: torch.cat([x.new_zeros(len(x), 10 - x.shape[1], 6), x], dim=1),
    ],
)
def test_padding_that_the_model_adds_is_not_pooled(sentences, grow):
    model, same = Growing(grow), torch.randint(1, 20, (12, 5))
    for inputs, rows in ((padded(sentences, "right"), sentences), (same, same)):
        for pool, rule in (("mean", lambda s: s.mean(0)), ("last", lambda s: s[-1])):
            expected = list(map(rule, model.alone(rows)))
            np.testing.assert_allclose(patterns(model, inputs, pool=pool), expected, atol=1e-5)


def test_a_class_token_is_pooled_and_places_that_cannot_be_matched_are_asked_for(sentences):
    def copied(states):
        whole = torch.zeros(len(states), 8, 6)
        whole[:, : states.shape[1]] = states
        return whole

    inputs = padded(sentences, "right")
    model = Growing(lambda x: torch.cat([x.new_zeros(len(x), 1, 6), x], dim=1))
    first = patterns(model, inputs, pool="first")
    np.testing.assert_allclose(first, model.block.bias.detach().expand(12, 6), atol=1e-6)
    model.grow = copied
    with pytest.raises(na.InputError, match=r"8 places for 3 tokens.*`tokens`"):
        patterns(model, inputs)
    found = patterns(model, inputs, tokens=inputs["attention_mask"])
    np.testing.assert_allclose(found, [s.mean(0) for s in model.alone(sentences)], atol=1e-5)


def test_a_signal_of_fixed_length_is_matched_through_its_strides(sentences):
    class Listener(nn.Module):
        def __init__(self):
            super().__init__()
            self.filters, self.block = nn.Conv1d(3, 5, 2, stride=2), nn.Tanh()

        def forward(self, signal):
            return self.block(self.filters(signal).mT + torch.arange(8)[:, None] / 8)

    model, signals = Listener(), torch.randn(12, 3, 16)
    real = padded(sentences, "right")["attention_mask"].repeat_interleave(2, dim=1)
    pairs = zip(model(signals).detach().numpy(), sentences, strict=True)
    expected = [states[: len(ids)].mean(0) for states, ids in pairs]
    found = patterns(model, {"signal": signals, "attention_mask": real})
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_images_are_cropped_to_their_mask():
    model, images, real = nn.Conv2d(1, 3, 2), torch.randn(12, 1, 6, 6), torch.zeros(12, 6, 6)
    sizes = (CONDITIONS[["a", "b"]].to_numpy() + 3).tolist()
    for mask, (height, width) in zip(real, sizes, strict=True):
        mask[:height, :width] = 1
    model.forward = lambda pixel_values: nn.Conv2d.forward(model, pixel_values)
    found = patterns(model, {"pixel_values": images, "pixel_mask": real}, layers="")
    crops = (image[:, :h, :w] for image, (h, w) in zip(images, sizes, strict=True))
    expected = [model(crop).mean(dim=(1, 2)).detach().numpy() for crop in crops]
    np.testing.assert_allclose(found, expected, atol=1e-5)
