import xdmsql


def test_control_characters_and_their_stand_ins_both_come_back(db, pg, dsn):
    texts = ["a\x01b", "\U0010ff01", "\U0010ff80\x1f", "\U0010ff80\U0010ff1f\ufffe"]
    pg.execute("CREATE TABLE odd AS SELECT unnest(%s::text[]) AS value", [texts])
    db.attach("odd", snapshot=True)
    with xdmsql.connect(dsn, catalog="other") as other:
        (copy,) = other.apply(db.export())
        assert sorted(row["value"] for row in copy) == sorted(texts)
