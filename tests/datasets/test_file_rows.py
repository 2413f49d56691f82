from app.datasets import store
from app.datasets.file_rows import as_numbers
from tests.support.stack import default_project


def test_a_dataset_knows_the_rows_of_its_file(stack):
    dataset = stack.client.upload(b"Losses\n\nsite,loss\na,1\nb,2\n\nc,4\n\nd,8\nTotal,15\n")
    project = default_project(**stack.settings)
    assert as_numbers(store.row_steps(project, dataset)).tolist() == [4, 5, 7, 9]
    assert store.row_steps(project, "sample:errors") is None
