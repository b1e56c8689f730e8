"""The fields of a bandit's partitions, as if they were those of one."""

from driftarm.bandits.partition import EVENT_COUNT, EVENT_TOTAL

Fields = dict[str, bytes]

_COUNTS = {"decisions", "rewards", "rewarded", "shown", "pending", "refused", "refused_late", "out_of_range"}
_HIGHEST = {"lag", "export_backlog", "log_end", "no_baseline_time"}


def combined(partitions: list[Fields]) -> Fields:
    """A field that is not added up is that of the first partition to have it.

    There is no revision if theirs differ.
    """
    if len(partitions) == 1:
        return partitions[0]
    fields = {name: value for each in reversed(partitions) for name, value in each.items()}
    if len({each.get("revision") for each in partitions}) > 1:
        fields.pop("revision")
    try:
        for name in fields:
            values = [each[name] for each in partitions if name in each]
            if name in _COUNTS or name.startswith(EVENT_COUNT):
                fields[name] = b"%d" % sum(map(int, values))
            elif name.startswith(EVENT_TOTAL):
                fields[name] = b"%r" % sum(map(float, values))
            elif name in _HIGHEST:
                fields[name] = max(values, key=float)
        if since := [
            int(e["decisions"]) - int(e["no_baseline_count"]) for e in partitions if "no_baseline_count" in e
        ]:
            fields["no_baseline_count"] = b"%d" % (int(fields["decisions"]) - min(since))
    except (ValueError, KeyError) as error:
        fields["damage"] = f"A partition has a count that cannot be read: {error}".encode()
    return fields
