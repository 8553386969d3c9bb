import jsonpatch
from hypothesis import given
from hypothesis import strategies as st

from whypod.advice.fixes.diff import operations

KEYS = st.sampled_from(["a", "b/c", "d~e", "requests"])
VALUES = st.recursive(
    st.sampled_from(["x", "y", 7]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)
DOCUMENTS = st.dictionaries(KEYS, VALUES)


@given(DOCUMENTS, DOCUMENTS)
def test_the_patch_turns_one_document_into_the_other(before, after):
    assert jsonpatch.apply_patch(before, list(operations(before, after))) == after


def test_fields_that_are_not_kept_survive():
    whole = {"containers": [{"name": "a", "env": ["secret"]}, {"name": "b", "env": ["other"]}]}
    patch = operations({"containers": [{"name": "a"}, {"name": "b"}]}, {"containers": [{"name": "b"}]})
    assert jsonpatch.apply_patch(whole, list(patch)) == {"containers": [{"name": "b", "env": ["other"]}]}
