"""--truth: reports how well the clusters agree with known labels."""

from clcluster.cli.console import print_table
from clcluster.cli.job import Job
from clcluster.core.phrases import counted, listed
from clcluster.workflow import Agreement

FILE = "confusion.csv"
_MOST_PRINTED = 50


def report(job: Job, agreement: Agreement | None) -> None:
    if agreement is None:
        return
    rand, information = agreement.adjusted_rand_index, agreement.normalized_mutual_information
    text = f"adjusted Rand index {rand:.3f}, normalised mutual information {information:.3f}, "
    text += f"mean F1 {agreement.mean_f1:.3f}, "
    text += f"on {counted(agreement.n_rows, 'row')} with {counted(len(agreement.matches), 'known label')}"
    if agreement.ignored:
        n_ignored = agreement.confusion["size"].to_numpy().sum() - agreement.n_rows
        text += f"; {n_ignored:,} left out as {listed([name or 'empty' for name in agreement.ignored])}"
    job.say("Truth", text)
    job.record["truth"] = {
        "adjusted_rand_index": rand,
        "normalized_mutual_information": information,
        "mean_f1": agreement.mean_f1,
        "f1": {match.truth: match.f1 for match in agreement.matches},
        "matched_label": {match.truth: match.label for match in agreement.matches},
        "rows": agreement.n_rows,
        "ignored": agreement.ignored,
    }


def print_matches(agreement: Agreement | None) -> None:
    """The largest known populations, each with its cluster and their F1."""
    if agreement is None:
        return
    matches = agreement.matches
    print(f"\n{counted(len(matches), 'known population')}, each with the label that is matched to it:")
    rows = [[one.truth, f"{one.size:,}", str(one.label), f"{one.f1:.3f}"] for one in matches[:_MOST_PRINTED]]
    print_table(["truth", "size", "label", "F1"], rows, text_columns=1)
    if len(matches) > len(rows):
        print(f"run.json has {len(matches) - len(rows):,} more.")
