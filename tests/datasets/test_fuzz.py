from tests.support.damaged_files import damaged_files, outcome


def test_a_damaged_file_gives_a_plain_table_or_a_refusal():
    outcomes = {outcome(content, options) for content, options in damaged_files(200, seed=0)}
    assert {"table", "unreadable_file"} <= outcomes
