"""Text in any script, tags, lists, structs and embeddings."""

import unicodedata
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import r2_score, roc_auc_score
from synthetic import nested_frame

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.explain.effects import effect_of
from ordboost.features.linear import Learner, TermInputs
from ordboost.frames import Words, detect_column, from_strings, open_source, words
from ordboost.frames.fields import encode
from ordboost.frames.levels import Index
from ordboost.frames.tokens import GAP, Tokenizer
from ordboost.limits import MAX_TEXT_BYTES, MAX_VECTOR_LENGTH
from ordboost.model.file import load_model

QUICK = {"effort": "fast", "n_jobs": 1}
TEXT = Tokenizer("", 2)
SPELLINGS = (",".join, lambda numbers: f"[{' '.join(numbers)}]")
CHINESE = [chr(code) for code in range(0x4E00, 0x4E80)]


def read_as(cells, kind=None):
    return detect_column("c", open_source({"c": cells}), 0, kind)[0]


def made_up_words(rng, letters, count=120, length=5):
    return ["".join(rng.choice(list(letters), length)) for _ in range(count)]


@pytest.mark.parametrize(
    ("tokenizer", "text", "terms"),
    [
        (TEXT, "Not  GREAT!", {"not", "great", "!", "not great", "great !", "grea*"}),
        (TEXT, "很好ok", {"很", "好", "ok", "很 好", "好 ok"}),
        (TEXT, "हिन्दी", {"हिन्दी", "हिन्*"}),
        (Tokenizer("", 3), "ดีมา", {"ด", "ี", "ม", "า", "ด ี", "ี ม", "ม า", "ด ี ม", "ี ม า"}),
        (Tokenizer(GAP, 2), "Al o", {"␣", "a", "l", "o", "␣ a", "a l", "l ␣", "␣ o", "o ␣"}),
        (Tokenizer(","), "['Hip Hop', 'C++', 'c++']", {"hip hop", "c++"}),
        (Tokenizer(" "), "Éa, B  b", {"Éa,", "b"}),
    ],
)
def test_the_terms_of_a_cell(tokenizer, text, terms):
    assert set(tokenizer.terms_of(text)) == terms


@pytest.mark.parametrize("text", ["хорошо ёж", "große straße", "οδός μας", "iyi ılık", "crème brûlée", "tiếng việt"])  # noqa: RUF001
def test_case_and_unicode_form_do_not_matter(text):
    for other in (text.upper(), text.title(), unicodedata.normalize("NFD", text), text.replace(" ", "\u00a0\n")):
        assert set(TEXT.terms_of(other)) == set(TEXT.terms_of(text))


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.text(st.sampled_from("aB ,|\0\n好é") | st.characters(codec="utf-8"), max_size=12), max_size=6),
    st.sampled_from([TEXT, Tokenizer("", 4), Tokenizer(GAP, 3), Tokenizer(","), Tokenizer(" ")]),
)
def test_a_batch_has_the_terms_of_its_single_cells(texts, tokenizer):
    expected = [sorted(tokenizer.terms_of(text)) for text in texts]
    vocabulary = sorted({"unused"}.union(*expected))
    for few_bytes in (-1, 10_000):  # by Arrow, and by Python
        with patch.object(words, "_FEW_BYTES", few_bytes):
            starts, ids = words.known_terms("c", from_strings(texts), tokenizer, Index(from_strings(vocabulary)))
        assert [sorted(vocabulary[id] for id in own) for own in np.split(ids, starts[1:])[:-1]] == expected


def test_batches_and_the_limit_on_terms_keep_the_commonest(monkeypatch):
    texts, counts = from_strings(["a b", "c a", "b a", "d", "c e", "a"]), np.array([1, 1, 1, 3, 1, 1])
    monkeypatch.setattr(words, "BATCH_BYTES", 4)
    monkeypatch.setattr(words, "MAX_TERMS", 3)
    vocabulary = words.learn_vocabulary("c", texts, counts, TEXT)
    assert vocabulary.terms.to_pylist() == ["a", "b", "d"]
    assert vocabulary.per_string.ids.tolist() == [0, 1, 0, 1, 0, 2, 0]
    assert vocabulary.per_string.starts.tolist() == [0, 2, 3, 5, 6, 6, 7]


def test_a_long_column_is_read_whole_through_the_terms_of_a_sample(monkeypatch):
    monkeypatch.setattr(words, "VOCABULARY_BYTES", 9)
    texts = from_strings(["a b", "c a", "a d", "c d", "e d", "c a"])
    vocabulary = words.learn_vocabulary("c", texts, np.array([1, 1, 1, 5, 1, 1]), Tokenizer())
    assert vocabulary.terms.to_pylist() == ["a", "d"]
    assert vocabulary.per_string.ids.tolist() == [0, 0, 0, 1, 1, 1, 0]
    assert (vocabulary.n_strings.tolist(), vocabulary.n_rows.tolist()) == ([4, 3], [4, 7])


def test_how_columns_are_detected():
    rng, rows = np.random.default_rng(0), range(300)
    names = made_up_words(rng, "abcdefgh", 40)
    sets = [rng.choice(names, rng.integers(2, 6), replace=False).tolist() for _ in rows]
    columns = {
        "tags": [[";".join(own) for own in sets], list(map(str, sets)), list(map(set, sets))],
        "text": [
            [f"https://{own[0]}.org/{own[1]}/{row}" for row, own in enumerate(sets)],
            [f"{' '.join(own)}, {' '.join(own[::-1])}" for own in sets],
            [[" ".join(own), " ".join(own[::-1])] for own in sets],
            made_up_words(rng, CHINESE, 300),
            ["/".join(f"tag{tag}" for tag in rng.choice(50, 4)) for _ in rows],
        ],
        "identifier": [
            [f"{rng.choice(['INV', 'CRN'])}-{2020 + row % 3}-{row % 100:04}" for row in rows],
            ["-".join(rng.bytes(size).hex() for size in (4, 2, 2, 2, 6)) for _ in rows],
            [[f"id{row}", f"other{row}"] for row in rows],
        ],
        "embedding": [rng.normal(size=(300, 2)), rng.integers(2, size=(300, 9)).tolist()],
        "constant": [[[] for _ in rows], [["a", "b"] for _ in rows]],
    }
    columns["tags"].append([rng.choice(50, 3, replace=False) for _ in rows])
    columns["tags"].append([",".join(map(str, rng.choice(50, 8 + row % 4) + 0.5)) for row in rows])
    columns["embedding"] += [[spell(own) for own in rng.normal(size=(300, 9)).astype(str)] for spell in SPELLINGS]
    for kind, examples in columns.items():
        assert [read_as(cells).kind for cells in examples] == [kind] * len(examples)
    assert read_as(columns["tags"][-2], "embedding").length == 3
    assert read_as(columns["embedding"][1], "tags").kind == "tags"
    assert read_as(columns["tags"][0], "text").separator == ""


@pytest.mark.parametrize(
    ("letters", "length", "space"), [(CHINESE, 2, ""), ("กขคงจดตนบมยรลวส", 5, ""), ("αβγδεζηθικλμ", 5, ", ")]
)
def test_a_word_is_learnt_in_any_script(letters, length, space):
    rng = np.random.default_rng(0)
    known, labels = made_up_words(rng, letters, length=length), rng.integers(2, size=1200)
    texts = [space.join(rng.permutation([*rng.choice(known[6:], 5), known[rng.integers(3) + 3 * y]])) for y in labels]
    model = OrdBoostClassifier(**QUICK).fit({"note": texts[:900]}, labels[:900])
    assert roc_auc_score(labels[900:], model.predict_proba({"note": list(map(str.upper, texts[900:]))})[:, 1]) > 0.98


def test_words_that_never_recur_are_read_letter_by_letter(tmp_path):
    rng = np.random.default_rng(0)
    names = made_up_words(rng, "abcdeéжз", 1000, 9)
    labels = np.array([name.endswith("a") or "éж" in name for name in names])
    model = OrdBoostClassifier(**QUICK).fit({"name": names[:800]}, labels[:800])
    served = pd.DataFrame({"name": [*map(str.upper, names[800:]), None, "a\0b \n好?"]})
    chances = model.predict_proba(served)
    assert roc_auc_score(labels[800:], chances[:200, 1]) > 0.97
    effect = effect_of(model.model_, open_source(served), 0, model.shap_values(served))
    assert {"a␣", "éж"} <= set(effect.means.index)
    model.to_onnx(tmp_path / "model.onnx")
    inputs = {"name": served["name"].to_numpy(object, na_value="")}
    [exported] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], inputs)
    np.testing.assert_allclose(exported, chances, atol=1e-5)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ordboost.load(tmp_path / "model").predict_proba(served), chances)
    assert read_as([f"{name}{row}" for row, name in enumerate(names)]).kind == "identifier"
    assert read_as([f"{name}{row}" for row, name in enumerate(names)], "text").separator == GAP


def test_listed_sentences_are_served_as_they_were_learnt():
    rng = np.random.default_rng(0)
    known = made_up_words(rng, "abcdefgh", 30)
    source = open_source({"c": [[", ".join(rng.choice(known, 2)) + " a" for _ in range(2)] for _ in range(200)]})
    column, fields, values = detect_column("c", source, 0)
    assert column.kind == "text"
    np.testing.assert_array_equal(encode(column, fields, source.column("c"))[0].ids, values[0].ids)


def test_a_version_1_model_still_splits_on_spaces_alone():
    folder = Path(__file__).parent / "golden" / "v1"
    model, rows = load_model(folder / "identity.ordboost"), pd.read_parquet(folder / "rows.parquet")
    spaced, loud, joined, unknown = (
        model.raw_scores(open_source(rows.assign(review=text)))
        for text in ("old x large", "OLD x Large", "old,x,large", "x")
    )
    assert (spaced == loud).all() and (joined == unknown).all() and (spaced != joined).any()


def test_a_word_that_only_keeps_company_gets_no_weight():
    """Its own mean would be nearly that of the word which it mostly comes with."""
    rng = np.random.default_rng(0)
    cause = rng.random(3000) < 0.5
    present = np.column_stack([np.ones(3000, bool), cause, cause ^ (rng.random(3000) < 0.2)])
    rows = Words(np.append(0, present.sum(axis=1).cumsum()), present.nonzero()[1].astype(np.int32))
    learner = Learner(TermInputs(damped=False), np.ones(3, np.float32), np.array([0.5]), np.ones(1))
    state, values = learner.start(), np.column_stack([np.ones(3000), cause]).astype(np.float32)
    learner.run(state, learner.inputs.design(rows), np.arange(3000), values)
    np.testing.assert_allclose(state[0, 0], [-0.5, 1, 0], atol=0.15)


def test_text_tells_many_classes_and_labels_apart():
    rng = np.random.default_rng(0)
    known, classes = made_up_words(rng, "abcdefgh", 60), rng.integers(26, size=1000)
    X = pd.DataFrame({"note": [" ".join([known[own], *rng.choice(known[26:], 3)]) for own in classes]})
    for y in (classes, classes[:, None] == np.arange(26)):
        model = OrdBoostClassifier(n_members=1, **QUICK).fit(X[:800], y[:800])
        assert model.score(X[800:], y[800:]) > 0.9


def test_tags_are_a_set_whether_listed_or_joined():
    rng = np.random.default_rng(0)
    effects, picks = rng.normal(size=60), [rng.choice(60, rng.integers(1, 7), replace=False) for _ in range(2500)]
    y = np.array([effects[own].sum() for own in picks]) + rng.normal(0, 0.3, 2500)
    lists = [[f"tag {tag}" for tag in own] for own in picks]
    model = OrdBoostRegressor(**QUICK).fit({"tags": lists[:2000]}, y[:2000])
    predicted = model.predict({"tags": lists[2000:]})
    assert r2_score(y[2000:], predicted) > 0.95
    for respell in (lambda own: own[::-1] + own[:1], lambda own: ", ".join(own).upper(), str):
        np.testing.assert_array_equal(model.predict({"tags": list(map(respell, lists[2000:]))}), predicted)
    source = open_source({"tags": lists[:800]})
    shown = effect_of(model.model_, source, 0, model.shap_values(source)[:, :1]).means.index
    ranked = [f"tag {tag}" for tag in effects.argsort()]
    assert shown[0] in ranked[-2:] and shown[-1] in ranked[:2]


def test_common_tags_can_interact():
    present = np.random.default_rng(0).random((1000, 10)) < 0.5
    lists, labels = [own.nonzero()[0] for own in present], present[:, 0] ^ present[:, 1]
    model = OrdBoostClassifier(**QUICK).fit({"tags": lists[:800]}, labels[:800])
    assert model.score({"tags": lists[800:]}, labels[800:]) > 0.95


def test_an_embedding_is_learnt_whatever_its_correlations_scales_and_gaps():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(2000, 100))
    vectors = (causes + 3 * rng.normal(size=(2000, 3)) @ rng.normal(size=(3, 100))) * rng.lognormal(0, 2, 100) + 50
    y = causes @ rng.normal(size=100)
    vectors[rng.random(vectors.shape) < 0.0003] = np.nan
    model = OrdBoostRegressor(**QUICK).fit({"vector": vectors[:1500]}, y[:1500])
    assert r2_score(y[1500:], model.predict({"vector": vectors[1500:]})) > 0.85
    assert len(model.model_.features) < 20


@pytest.fixture(scope="module")
def nested():
    frame = nested_frame().loc[:, "chat":]
    rng, source = np.random.default_rng(0), open_source(frame)
    y = rng.normal(0, 0.1, len(frame)) + np.nan_to_num(source.column("place.at.x").to_numpy(False))
    for name, sign in {
        "chat": "好",
        "thai": "ก",
        "joined": "hip",
        "listed": "hip",
        "basket": "1",
        "vector": "[-",
    }.items():
        y += [sign in str(cell) for cell in frame[name]]
    return OrdBoostRegressor(**QUICK).fit(frame, y), nested_frame(60, seed=3).loc[:, "chat":], frame, y


def test_nested_columns_are_read_alike_from_every_container(nested, tmp_path):
    model, served, frame, y = nested
    assert list(model.schema_["column"][-3:]) == ["place.city", "place.at.x", "vector"]
    assert (model.feature_importances_[[0, 1, 2, 3, 4, 6, 7]] > 0.002).all()
    served.to_parquet(path := tmp_path / "served.parquet")
    model.save(tmp_path / "model")
    expected, table = model.predict(served), pa.Table.from_pandas(served)
    flat = table.flatten().flatten()
    for other in (path, table, flat, pl.from_arrow(table), pd.read_parquet(path, dtype_backend="pyarrow")):
        np.testing.assert_array_equal(ordboost.load(tmp_path / "model").predict(other), expected)
    for records in (served.to_dict("records"), table.to_pylist(), flat.to_pylist()):
        np.testing.assert_allclose(list(map(model.predict_one, records)), expected, rtol=1e-6)
        np.testing.assert_array_equal([model.predict([own])[0] for own in records[:15]], expected[:15])
    frame.to_parquet(path)
    np.testing.assert_array_equal(OrdBoostRegressor(**QUICK).fit(path, y).predict(served), expected)


def test_nested_columns_are_explained(nested):
    model, served, *_ = nested
    values = model.shap_values(served)
    assert values.shape[1] == len(model.schema_)
    np.testing.assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(served), atol=1e-4)
    assert model.drift(served).shape[0] >= len(model.schema_)
    assert set(model.reasons(served)["reason_1"].dropna()) <= set(model.schema_["column"])
    titles = [effect_of(model.model_, open_source(served), at, values[:, [at]]).title for at in (0, 3, 7)]
    assert titles == ["chat: rows with the word", "listed: rows with the tag", "vector[0] less its mean"]


def test_an_eval_set_is_scored_as_the_saved_model_scores_it(nested):
    _, _, frame, y = nested
    model = OrdBoostRegressor(n_members=1, n_estimators=300, early_stopping_rounds=5, **QUICK)
    model.fit(frame[:300], y[:300], eval_set=(frame[300:], y[300:]))
    assert model.best_score_ == pytest.approx(np.sqrt(np.mean((model.predict(frame[300:]) - y[300:]) ** 2)), rel=1e-5)


def test_a_warm_start_learns_new_tags_and_stays_honest_on_met_rows(nested):
    _, served, frame, y = nested
    model = OrdBoostRegressor(warm_start=True, **QUICK).fit(frame, y)
    first, is_new = model.predict(served), np.arange(len(frame)) % 2 == 0
    assert r2_score(first, model.fit(frame, y).predict(served)) > 0.95
    later = frame.assign(listed=[["novel"] if own else ["red"] for own in is_new])
    predicted = model.fit(later, y + 5 * is_new).predict(later)
    assert predicted[is_new].mean() - predicted[~is_new].mean() > 3


def test_a_struct_can_be_declared_by_field_or_left_out_whole():
    frame = pd.DataFrame({"x": np.arange(60.0), "meta": [{"zip": row % 3, "n": row} for row in range(60)]})
    model = OrdBoostRegressor(column_types={"meta.zip": "categorical"}, n_estimators=2).fit(frame, frame["x"])
    assert list(model.schema_["kind"]) == ["numeric", "categorical", "numeric"]
    with pytest.raises(ValueError, match=r"lacks the columns 'meta\.zip'"):
        model.predict(frame[["x"]])
    with pytest.raises(ValueError, match="'meta' must hold structs"):
        model.predict_one({"x": 1, "meta": "text"})
    frame.at[0, "meta"] = {"zip": [[1], "junk"]}
    model.set_params(column_types={"meta": "ignore"}).fit(frame, frame["x"])
    assert list(model.schema_["column"]) == ["x", "meta"]


@pytest.mark.parametrize(
    ("cells", "error", "message"),
    [
        ([[0.5] * 9] * 3 + [[0.5] * 8], ValueError, "'c' must hold vectors of 9 numbers, but one has 8"),
        (np.zeros((2, MAX_VECTOR_LENGTH + 1)), ValueError, "'c' has vectors of 16,385 numbers"),
        ([*"abcdefghijklmnopqrst", "a " * (MAX_TEXT_BYTES // 2 + 2)], ValueError, "'c' has a cell of"),
        ([[["a"]], [["b"]]], TypeError, "'c' holds the nested cell"),
        ([["a"], "b"], TypeError, "'c' holds the nested cell"),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), TypeError, "'c' holds the nested cell"),
        ([{key: 1} for key in range(1001)], ValueError, "'c' have 1,001 different keys"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused(cells, error, message):
    with pytest.raises(error, match=message):
        read_as(cells)


@pytest.mark.parametrize("vector", [[0.5] * 4, "[1, 2, 3, 4]", "a", 0.5, [*"abcde"]])
def test_a_served_vector_must_fit(nested, vector):
    model, served, *_ = nested
    record = served.iloc[0].to_dict() | {"vector": vector}
    for call, rows in ((model.predict_one, record), (model.predict, [record])):
        with pytest.raises(ValueError, match="Column 'vector' must hold"):
            call(rows)
