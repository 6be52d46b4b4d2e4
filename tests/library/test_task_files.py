"""Labelled files as people save them, and the messages for those that cannot be used."""

import json

import pandas as pd
import pytest

from minibert import MinibertError
from minibert.data import text_files
from minibert.tasks import Answer, Example, metrics, open_task, read_examples

REVIEWS = [Example(text='Café, "really"', label="good"), Example(text="No; never", label="bad")]
CLEAN = 'text,label\n"Café, ""really""",good\nNo; never,bad\n'
SENTENCES = [
    Example(words=("#", "Oslo", "#tag"), label=("O", "B-LOC", "O")),
    Example(words=("Hi",), label=("O",)),
]
ANSWERED = Example(text="Who?", pair="an owl and an owl", label=(Answer("owl", 14),))


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CLEAN.replace("\n", "\r").encode("cp1252")),
        (
            "a.csv",
            'My reviews;\n;\n Review ;SENTIMENT;\n"Café, ""really""";good\n\n;\n"No; never";bad',
        ),
        ("a.txt", 'text\tlabel\n"Café, ""really"""\tgood\nNo; never\tbad\n'.encode("utf-16")),
        ("a.tsv", 'id\tlabel\tsentence\n1\tgood\tCafe\u0301, "really"\n2\tbad \tNo;  never\n'),
        ("a.csv", ',text,label\n0, "Café,\n""really""", good\n,text,label\n1,No; never,bad,,'),
        ("a.jsonl", lines(*({"Text": e.text, "label": e.label} for e in REVIEWS)) + "\n\n"),
        ("a.json", json.dumps({"text": [e.text for e in REVIEWS], "label": ["good", "bad"]})),
        ("a.csv", CLEAN.replace("No;", "\ufeffText,Label\nNo;")),
        ("a.json", json.dumps([{"text": e.text, "label": e.label} for e in REVIEWS], indent=1)),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(file, name, content):
    assert read_examples(file(name, content)) == ("single", REVIEWS)


def test_a_stray_quotation_mark_in_research_data_swallows_no_rows(file):
    _, examples = read_examples(file("a.tsv", 'text\tlabel\n"Go\ta\nhome\tb\nnow"\tc\n'))
    assert [example.text for example in examples] == ['"Go', "home", 'now"']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conll", "#\tO\nOslo\tB-LOC\n#tag\tO\n\t\nHi\tO"),
        (
            "a.txt",
            "-DOCSTART- -X- -X- O\n\n# # O O\nOslo NNP B-NP B-LOC\n#tag NN O O\n\n\nHi UH O O\n",
        ),
        (
            "a.iob2",
            "# text = x\n1\t#\tO\t-\n2\tOslo\tB-LOC\t-\n3\t#tag\tO\t-\n\n# new\n1\tHi\tO\t-\n",
        ),
        ("a.conll", "token\ttag\n#\tO\nOslo\tB-LOC\n#tag\tO\n\nHi\tO"),
        ("a.bio", "O\t#\nB-LOC\tOslo\nO\t#tag\n\nO\tHi"),
        ("a.tsv", "0\t#\tO\tO\n1\tOslo\tB-LOC\tO\n2\t#tag\tO\tO\n\n0\tHi\tO\tO\n"),
        ("a.csv", 'sentence,tags\n# Oslo #tag,"O,B-LOC,O"\nHi,O'),
        ("a.tsv", "#\tO\r\nOslo\tB-LOC\r\n#tag\tO\r\n\r\nHi\tO\r\n"),
        ("a.jsonl", lines(*({"tokens": e.words, "ner_tags": e.label} for e in SENTENCES))),
    ],
)
def test_tagged_sentences_in_their_usual_layouts(file, name, content):
    assert read_examples(file(name, content)) == ("tagging", SENTENCES)


def test_an_answer_is_the_copy_nearest_to_where_the_file_puts_it(file):
    asked = {"question": "Who?", "answers": [{"text": "owl", "answer_start": 15}]}
    squad = {"data": [{"paragraphs": [{"context": "an owl  and an owl", "qas": [asked]}]}]}
    flat = {"question": "Who?", "context": ANSWERED.pair}
    flat["answers"] = {"text": ["owl"], "answer_start": [14]}
    assert read_examples(file("a.json", json.dumps(squad))) == ("spans", [ANSWERED])
    assert read_examples(file("a.jsonl", lines(flat))) == ("spans", [ANSWERED])
    path = file("b.jsonl", lines(flat, flat | {"answers": []}))
    task = open_task(path, test=path)
    assert (task.train, task.test, task.left_out) == ([ANSWERED], [ANSWERED], 2)


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("1", "2"), ("A", "b"), ("Yes", "no"), ("0.0", "1")]
)
def test_the_right_choice_by_number_letter_or_text(file, labels):
    content = "question,Option A,Option B,answer\nq,yes,no,{}\nr,yes,no,{}".format(*labels)
    shape, examples = read_examples(file("a.csv", content))
    assert shape == "choice" and [example.label for example in examples] == [0, 1]


def test_scores_make_a_similarity_and_classes_a_pair(file):
    shape, examples = read_examples(file("a.csv", "Sentence A;Sentence B;score\na;b;3,5\nc;d;4"))
    assert shape == "similarity" and [example.label for example in examples] == [3.5, 4]
    path = file("b.csv", "premise,hypothesis,label\na,b,1\nc,d,0.0")
    assert [example.label for example in read_examples(path)[1]] == ["1", "0"]
    assert read_examples(path)[0] == "pair"
    assert read_examples(path, shape="similarity")[1][0].label == 1.0


def test_the_split_ignores_order_and_case_and_keeps_copies_together(file):
    rows = [f"text {i % 30},{'Good' if i % 3 else 'bad'}" for i in range(40)]
    task = open_task(file("a.csv", "\n".join(["text,label", *rows])))
    rows[1] = "text 1,GOOD."
    assert open_task(file("a.csv", "\n".join(["text,label", *rows[::-1]]))) == task
    assert not {e.text for e in task.train} & {e.text for e in task.test}
    assert sorted(e.label for e in set(task.test)) == ["Good"] * 4 + ["bad"] * 2
    assert task.sample(train=5, seed=1).train == task.sample(train=9, seed=1).train[:5]
    assert task.sample(test=3, seed=1).test == task.sample(test=3, seed=2).test


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,stars\nfine,3", "no column for the label; it has 'text', 'stars'.*--label"),
        ("a.csv", "Title\ntext,label\nfine,a\n\nodd, \n", "row 5 of .*'label' is empty"),
        ("a.csv", "text,label\n,a", "row 2 of .*'text' is empty"),
        ("a.csv", "text,label\nfine, thanks,a", "line 2: the row has more cells"),
        ("a.csv", 'text,label\nok,a\n"fine,a\nmore,b', "line 3: a quotation mark is stray"),
        ("a.csv", "text,label,Label\nfine,a,b", "two columns called 'label'"),
        ("a.tsv", "ham\tSee you\nspam\tWin", "no header row.*--text.*ham"),
        ("a.csv", "text,label\n", "holds no examples"),
        ("a.csv", "", "holds no examples"),
        ("a.csv", "text,label\na,x\nb,y", "only 2 different texts"),
        ("a.csv", "text,label\n" + "".join(f"t{i},{i}\n" for i in range(50)), "cannot be classes"),
        ("a.csv", "text1,text2,score\na,b,1.5\ne,f,2\nc,d,high", "row 4 .*'high' is not a number"),
        ("a.csv", "text,choice1,choice2,choice3,label\nq,a,b,c,1", "from 0 or from 1"),
        ("a.csv", "text,choice1,choice2,label\nq,x,y,z", "row 2 .*'z' is no choice"),
        ("a.csv", "question,context,answer\nWho?,an owl,a cat", "'a cat' is not in the passage"),
        ("a.jsonl", '{"text": "a", "label": 1}\n\n{"text": "b"}', "line 3 of .*'label' is empty"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": ', "line 2 is not JSON"),
        ("a.jsonl", '{"text": "a", "label": [1, 2]}', "a list of labels"),
        ("a.jsonl", '{"tokens": ["a", "b"], "tags": ["O"]}', "2 words need as many tags"),
        ("a.json", '{"data": [{"paragraphs": [{}]}]}', "not in SQuAD's form"),
        ("a.conll", "a O\nb\nc O", "line 2 has 1 columns"),
        ("a.csv", "review,sentiment,category\na,b,c", "'category' or 'sentiment'.*--label"),
        ("a.csv", "prompt,message,label\na,b,c", "the text may be 'prompt' or 'message'.*--pair"),
        ("a.csv", "text,label,notes\nlong, but fair,pos", "line 2: a comma with a space"),
        ("a.csv", "label,text,,\npos,long, but fair,", "line 2: a comma with a space"),
        ("a.csv", "text,label\na,pos\nb,NA", "row 3 .*--unlabelled=NA"),
        ("a.csv", "text,label\na,-1\nb,0.5\nc,2.5", "row 2 .*--unlabelled=-1"),
        ("a.csv", "sentence_id,words,labels\n0,Al,B-PER\n0,ran,O", "a word a row"),
        (
            "a.csv",
            "text,label,notes\nlong, but fair,pos\ngood,pos,\nfine,pos,\nbad,neg,",
            "line 2: a comma with a space after it",
        ),
        ("a.csv", "text,label\na,1\nb,-1\nc,0", "row 3 .*--unlabelled=none"),
        ("a.csv", "text,label\na,-1\nb,-1", "No row of .* has a label"),
        ("a.csv", 'text,label\na,"1,250"\nb,2.5', "row 2 .*thousands or decimals"),
        ("a.csv", "text,choice1,choice2,choice3,label\nq,a,,c,C", "row 2 .*choices in full"),
        ("a.csv", "text,choice1,choice2,label\nq,x,y,x\nr,x,y,y\ns,x,y,B", "row 4 .*no choice"),
        ("a.conll", "a B-PER\nb O\n\n" * 9 + "c 0", "line 28 .*'0' is no entity tag"),
        ("a.xlsx", b"PK\x03\x04", "Save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_used_is_told_where(file, name, content, message):
    with pytest.raises(MinibertError, match=message):
        open_task(file(name, content))


def test_too_large_a_file_is_refused_unread(file, monkeypatch):
    monkeypatch.setattr(text_files, "LARGEST_FILE_MB", 0)
    with pytest.raises(MinibertError, match="over the limit"):
        open_task(file("a.csv", CLEAN))


def labels_in(path, **options):
    return [example.label for example in read_examples(path, **options)[1]]


def test_labels_stay_as_they_are_written(file):
    path = file("a.csv", "text,label\na,010\nb,10\nc,1E1\nd,10.0")
    assert labels_in(path) == ["010", "10", "1E1", "10"]


@pytest.mark.parametrize(
    ("written", "option", "kept"),
    [
        ("neutral - entailment", None, "neutral entailment"),
        ("0 1 2 -1", None, "0 1 2"),
        ("0.0 2.0 -1.0", None, "0 2"),
        ("1 -1", None, "1 -1"),
        ("+ -", None, "+ -"),
        ("-2 -1 0 1 2", None, "-2 -1 0 1 2"),
        ("-1 0 1", "none", "-1 0 1"),
        ("-1 0 1", "-1", "0 1"),
        ("a ? b", "?", "a b"),
    ],
)
def test_rows_without_a_label_are_left_out_and_counted(file, written, option, kept):
    path = file("a.csv", "text,label\n" + "".join(f"t,{label}\n" for label in written.split()))
    assert labels_in(path, unlabelled=option) == kept.split()
    task = open_task(path, test=path, unlabelled=option)
    assert task.left_out == 2 * (len(written.split()) - len(kept.split()))


def test_one_reading_of_the_choices_holds_for_the_whole_file(file):
    head = "question,choice1,choice2,choice3,choice4,label\n"
    path = file("a.csv", head + "q,1,2,3,4,2\nr,w,x,y,z,0\n")
    assert labels_in(path) == [2, 0]
    assert labels_in(file("b.csv", head + "q,4,3,2,1,2\nr,5,6,7,8,7\n")) == [2, 2]
    path = file("c.csv", head + "q,1,2,3,4,2\n")
    with pytest.raises(MinibertError, match=r"row 2 .*--choices-by text or 0 or 1"):
        read_examples(path)
    assert [labels_in(path, choices_by=way) for way in ("text", "0", "1")] == [[1], [2], [1]]


def test_an_answers_start_counts_the_spaces_that_the_file_has(file):
    passage = "an" + " " * 30 + "owl and an owl"
    asked = {"question": "Who?", "context": passage, "answer": "owl"}
    for start, tidied in (32, 3), (43, 14):
        path = file("a.jsonl", lines(asked | {"answer_start": start}))
        assert labels_in(path) == [(Answer("owl", tidied),)]


def test_one_text_with_a_real_number_is_regression(file):
    shape, examples = read_examples(file("a.csv", "text,label\na,0.25\nb,-1\nc,-0.5"))
    assert (shape, [e.label for e in examples]) == ("regression", [0.25, -1, -0.5])


def test_columns_can_be_named_and_joined_and_the_command_says_which_it_took(file, caplog):
    path = file("a.csv", "title,review,sentiment,category\nHi,there,good,toys\n,bye,bad,toys")
    with caplog.at_level("INFO", "minibert"):
        found = read_examples(path, columns={"text": "Title+review", "label": "sentiment"})[1]
    assert found == [Example(text="Hi there", label="good"), Example(text="bye", label="bad")]
    used, _, unused = caplog.text.partition("Not used")
    assert all(repr(name) in used for name in ("title", "review", "sentiment"))
    assert "'category'" in unused and "'category'" not in used


def test_letter_case_and_odd_spaces_do_not_move_the_tags(file):
    rows = "EU NNP B-NP B-ORG\nrejects VBZ B-VP o\n\u3000 SYM O O\nit PRP B-NP b-org\n\n"
    ((example,),) = read_examples(file("eng.train", rows))[1:]
    assert example.words == ("EU", "rejects", "\u3000", "it")
    assert example.label == ("B-ORG", "O", "O", "B-ORG")
    assert read_examples(file("a.conll", "a\tO\n \tO\n\u3000\tO"))[1][0].words == (
        "a",
        " ",
        "\u3000",
    )


def test_bmes_tags_have_entity_f1(file):
    _, examples = read_examples(file("a.bmes", "北 B-LOC\n京 M-LOC\n市 E-LOC\n和 O\n津 S-LOC\n"))
    assert metrics.entities(examples[0].label) == [("LOC", 0, 3), ("LOC", 4, 5)]
    scores = metrics.score("tagging", examples, [("B-LOC", "E-LOC", "O", "O", "S-LOC")])
    assert scores["entity_f1"] == 50


HUB_ROWS = {
    "single": ([{"text": e.text, "label": e.label} for e in REVIEWS], REVIEWS),
    "tagging": (
        [{"tokens": ["It's", '"', "a, b"], "pos_tags": [1, 2, 3], "ner_tags": [0, 1, 0]}] * 2,
        [Example(words=("It's", '"', "a, b"), label=("0", "1", "0"))] * 2,
    ),
    "spans": (
        [{"question": "Who?", "context": ANSWERED.pair}
         | {"answers": {"text": ["owl"], "answer_start": [14]}}] * 2,
        [ANSWERED] * 2,
    ),
    "choice": (
        [{"ctx": "q", "endings": ["x y", "z"], "label": n} for n in (0, 1)],
        [Example(text="q", choices=("x y", "z"), label=n) for n in (0, 1)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("shape", HUB_ROWS)
def test_whatever_pandas_and_datasets_write(tmp_path, shape):
    import datasets

    rows, examples = HUB_ROWS[shape]
    frame, table = pd.DataFrame(rows), datasets.Dataset.from_list(rows)
    for orient in ("columns", "index", "split", "records", "table"):
        frame.to_json(tmp_path / f"{orient}.json", orient=orient)
    frame.to_csv(tmp_path / "pandas.csv")
    frame.to_csv(tmp_path / "pandas.tsv", sep="\t", index=False)
    frame.to_excel(tmp_path / "pandas.xlsx")
    table.to_csv(tmp_path / "datasets.csv")
    table.to_json(tmp_path / "datasets.jsonl")
    table.to_parquet(tmp_path / "datasets.parquet")
    for path in sorted(tmp_path.glob("*.*")):
        assert read_examples(path) == (shape, examples), path.name


def test_lists_in_cells_are_tokens_only_where_the_column_is_made_of_them(file):
    assert read_examples(file("a.csv", "tokens,tags\n# Oslo #tag,O B-LOC O\nHi,O")) == (
        *("tagging", SENTENCES),
    )
    assert read_examples(file("b.csv", "tokens,label\n\"['a', 'b']\",x"))[1][0].text == "a b"
    assert read_examples(file("c.csv", "text,label\n[1],x\nb,y\nc,y"))[1][0].text == "[1]"


def pair(label, text="A", second="B"):
    return "pair", Example(text=text, pair=second, label=label)


MNLI = "genre\tsentence1_parse\tsentence2_parse\tsentence1\tsentence2\tlabel1\tgold_label"
ASKED = {"question": "Q", "answers": [{"text": "B", "idx": 0, "label": 1}]}
WSC = {"span1_index": 0, "span1_text": "Al", "span2_index": 2, "span2_text": "he"}
RECORD = {"query": "Q", "answers": [{"start": 7, "end": 8, "text": "Al"}]}
# The columns and nesting of the published files, around made-up text.
PUBLISHED = {
    "cola.tsv": ("gj04\t0\t*\tA\n", ("single", Example(text="A", label="0"))),
    "sst2.tsv": ("sentence\tlabel\nA \t1\n", ("single", Example(text="A", label="1"))),
    "mrpc.tsv": (
        '\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t7\t8\t"A\tB\n',
        pair("1", '"A'),
    ),
    "qqp.tsv": (
        "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n0\t1\t2\tA\tB\t0\n",
        pair("0"),
    ),
    "stsb.tsv": (
        "index\tgenre\tsource1\tsentence1\tsentence2\tscore\n0\tnews\tnone\tA\tB\t3.800\n",
        ("similarity", Example(text="A", pair="B", label=3.8)),
    ),
    "mnli.tsv": (f"{MNLI}\nfiction\t(A)\t(B)\tA\tB\tentailment\tneutral\n", pair("neutral")),
    "qnli.tsv": ("index\tquestion\tsentence\tlabel\n0\tA\tB\tentailment\n", pair("entailment")),
    "snli.jsonl": (
        lines(
            *(
                {"annotator_labels": ["x"], "gold_label": label, "sentence1": "A", "sentence2": "B"}
                for label in ("-", "neutral")
            )
        ),
        pair("neutral"),
    ),
    "boolq.jsonl": (
        lines({"question": "A", "passage": "B", "idx": 0, "label": True}),
        pair("True"),
    ),
    "google.jsonl": (
        lines({"question": "A", "title": "T", "answer": False, "passage": "B"}),
        pair("False"),
    ),
    "cb.jsonl": (lines({"premise": "A", "hypothesis": "B", "label": "neutral"}), pair("neutral")),
    "copa.jsonl": (
        lines({"premise": "A", "choice1": "x", "choice2": "y", "question": "cause", "label": 0}),
        ("choice", Example(text="A cause", choices=("x", "y"), label=0)),
    ),
    "multirc.jsonl": (
        lines({"passage": {"text": "A", "questions": [ASKED]}}),
        pair("1", "A", "Q B"),
    ),
    "record.jsonl": (
        lines({"source": "s", "passage": {"text": "Al met Al", "entities": []}, "qas": [RECORD]}),
        ("spans", Example(text="Q", pair="Al met Al", label=(Answer("Al", 7),))),
    ),
    "wic.jsonl": (
        lines({"word": "bed", "sentence1": "A", "sentence2": "B", "label": False, "start1": 0}),
        pair("False", "bed A"),
    ),
    "wsc.jsonl": (lines({"text": "A", "target": WSC, "label": True}), pair("True", "A", "Al he")),
    "race.jsonl": (
        lines({"article": "A", "answer": "B", "question": "Q", "options": ["x", "y"]}),
        ("choice", Example(text="A Q", choices=("x", "y"), label=1)),
    ),
    "quiz.csv": (
        "question,A,B,C,answer\nQ,x,y,z,C",
        ("choice", Example(text="Q", choices=("x", "y", "z"), label=2)),
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_public_data_sets_as_they_are_published(file, name):
    content, (shape, example) = PUBLISHED[name]
    path = file(name, content)
    assert read_examples(path) == (shape, [example])
    asked = read_examples(path, shape=shape, labelled=False)[1][-1]
    assert (asked.text, asked.pair, asked.label) == (example.text, example.pair, None)


def test_rows_that_only_look_like_tags_or_a_header_are_examples(file):
    assert labels_in(file("a.tsv", "text\tlabel\ngood\tM\nthin\tB\nfine\tM\n\n")) == ["M", "B", "M"]
    quiz = "question,A,B,C,answer\nWhich?,sentence,label,class,B\nAnd?,x,y,z,A"
    assert labels_in(file("a.csv", quiz)) == [1, 0]
    assert labels_in(file("b.csv", 'label,text\npos,"Great\nI paid $1,200"\n1,Sum 42')) == [
        "pos",
        "1",
    ]
