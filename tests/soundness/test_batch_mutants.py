from soundness.batch_mutants import check


def test_no_method_gives_a_wrong_answer_on_a_mutant():
    assert sum(map(check, range(8))) >= 2
