"""The library's keywords, as the command spells them."""

import pytest

from clcluster.cli.flags import with_flags

FLAGS = {"--sheet", "--skip-lines", "--decimal", "--header", "--no-header", "--arcsinh", "--scheduler"}


@pytest.mark.parametrize(
    ("keyword", "flag"),
    [
        ("`sheet=`", "--sheet"),
        ('`decimal=","`', "--decimal ,"),
        ("`header=True` `skip_lines=2`", "--header --skip-lines 2"),
        ("`header=False`", "--no-header"),
        ("`arcsinh=None`", "--arcsinh none"),
        ('`arcsinh={"*": 150, "CD4": None}`', "--arcsinh 150,CD4=none"),
        ("`distributed=True`", "--scheduler"),
    ],
)
def test_a_keyword_becomes_its_flag(keyword, flag):
    assert with_flags(f"use {keyword}, or not", FLAGS) == f"use {flag}, or not"


def test_none_skips_a_step_where_the_command_has_a_flag_for_that():
    assert with_flags("`arcsinh=None`", {*FLAGS, "--no-arcsinh"}) == "--no-arcsinh"


@pytest.mark.parametrize("text", ["`dose=5`", "sheet=2", "`sheet`", "`sheet=my own`", "`force=True`"])
def test_other_text_is_left_alone(text):
    assert with_flags(text, FLAGS) == text
