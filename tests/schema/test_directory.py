"""Finding items among several XDM databases."""


def test_drop_reaches_another_database_only_by_name(cli, write):
    assert cli("load", write("sales.csv", "a,b\n1,2\n"), "--database", "shop").status == 0
    answer = cli("drop", "sales")
    assert answer.status == 2 and "'sales' is in shop. Choose with --database." in answer.err
    assert cli("show", "sales").status == 0
    assert cli("drop", "sales", "--database", "shop").status == 0
