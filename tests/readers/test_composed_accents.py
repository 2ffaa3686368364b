def test_accents_are_joined_and_ideographs_stay_apart(db, write):
    names = ["e\u0301", "\u00e9", "\ufa19e\u0301", "\u795e", "\U0002f800", "\u304b\u3099", "\u03c4\u037e"]
    item = db.load(write("names.csv", "n;name\n" + "".join(f"{n};{name}\n" for n, name in enumerate(names))))
    expected = ["\u00e9", "\u00e9", "\ufa19\u00e9", "\u795e", "\U0002f800", "\u304c", "\u03c4\u037e"]
    assert [row["name"] for row in item] == expected
