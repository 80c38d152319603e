import numpy as np
import pytest
from samples import blobs

from distboost.cli.results import show_results
from distboost.cli.terminal import Terminal


@pytest.mark.parametrize(
    ("false_positives", "error", "warned"), [(118, "1.99%", True), (112, "1.96%", True), (0, "1.50%", False)]
)
def test_a_low_error_on_a_rare_class_is_put_in_its_place(false_positives, error, warned, capsys):
    results = {"confusion": [[112, 360], [false_positives, 23_572 - false_positives]], "classes": ["face", "other"]}
    results |= {"commonest_class": "other", "positive_class": "face"}
    show_results(Terminal(), results | {"log_loss": 0.15, "roc_auc": 0.9, "average_precision": 0.3})
    said = capsys.readouterr().out
    assert f"Total test error {error}" in said and "Always naming the commonest class, other: 1.96% error" in said
    assert ("no lower" in said) == warned
    assert f"Positive class face: 112 of 472 found (23.73%), with {false_positives} false positives" in said
    assert "ROC AUC 0.9000, average precision 0.3000" in said
    assert f"face 472 {112 / (112 + false_positives):.2%} 23.73%" in " ".join(said.split())


@pytest.mark.parametrize(("classes", "listed"), [(43, 43), (300, 20)])
def test_many_classes_get_their_commonest_mistakes_in_short_lines(classes, listed, capsys):
    confusion, names = 100 * np.eye(classes, dtype=int), [f"{'long ' * 40}{c}" for c in range(classes)]
    confusion[5, 2], confusion[1, 7] = 3, 9
    results = {"confusion": confusion.tolist(), "classes": names, "commonest_class": "x", "positive_class": None}
    show_results(Terminal(), results | {"log_loss": 0.1})
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 120
    assert [[word for word in line.split() if word.isdigit()] for line in lines[1:3]] == [list("917"), list("352")]
    assert sum(line.count("%") == 2 for line in lines) == listed and any(" 91.74%" in line for line in lines)


def test_train_and_evaluate_say_the_same(run):
    data = blobs(300, classes=3)
    np.savez("d.npz", x_train=data.train.x, y_train=data.train.y > 0, x_test=data.test.x, y_test=data.test.y > 0)
    said = run("train d.npz --rounds 3 --filters 20 --out a")
    assert "Positive class False" in said and run("evaluate a d.npz") in said
