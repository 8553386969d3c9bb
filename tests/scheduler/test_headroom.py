"""A slice of the comparison of headroom with the real controllers and scheduler. `make agreement` has the whole."""

from tests.scheduler.headroom import scale_beyond_headroom


def test_as_many_replicas_are_bound_as_were_counted(control_plane):
    outcomes = scale_beyond_headroom(control_plane, range(3000, 3016))

    certain = [(each.headroom.present, each.bound) for each in outcomes if not each.headroom.present.depends_on_order]
    assert [room.replicas for room, _ in certain] == [bound for _, bound in certain]
    assert len({room.limited_by.rule for room, bound in certain if bound}) >= 3
