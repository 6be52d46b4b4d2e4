"""The word senses of lesson 02."""

from minibert_course.data import senses


def test_each_line_gets_its_own_sense_and_position(tmp_path, monkeypatch):
    for word in senses.SENSES:
        (tmp_path / word).mkdir()
        for part in senses.PARTS:
            lines = f"1\tthe {word} .\n3\ta {word} or {word}"
            (tmp_path / word / f"{part}.data.txt").write_text(lines, encoding="utf-8")
            (tmp_path / word / f"{part}.gold.txt").write_text("1\n0\n", encoding="utf-8")
    monkeypatch.setattr(senses, "fetch", lambda name, file: tmp_path / file)
    source, uses = senses.word_senses()
    banks = uses.query("word == 'bank' and part == 'test'")
    assert source == "CoarseWSD-20" and len(uses) == 16
    assert banks[["sense", "position"]].to_numpy().tolist() == [["river", 1], ["money", 3]]


def test_offline_every_sense_has_stand_ins_to_learn_from_and_to_test_on(capsys):
    source, uses = senses.word_senses()
    assert "model-written" in source and capsys.readouterr().out.count("\n") == 1
    assert (uses.groupby(["word", "sense"])["part"].nunique() == 2).all()
