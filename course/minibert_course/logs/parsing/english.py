"""How instructors, students and papers put things.

Each pattern is for the output of `phrases.plain`: lower-case words, no punctuation, and "do not"
for "don't". Alternatives are parted by semicolons, and "..." stands for up to three words.
"""

import re


def either(alternatives: str) -> str:
    listed = filter(None, map(str.strip, re.split(r"[;\n]", alternatives)))
    return rf"\b(?:{'|'.join(listed)})\b".replace("... ", r"(?:\w+ ){0,3}?")


# The instructor. "Use", "train" and the like are left out, since they also begin answers.
ORDER = r"(?:(?:please|now|then|next|first|finally|and|only|also|briefly|just) )*" + either(r"""
    read; re ?read; study; skim; scan; glance; (?:leaf|flip|page|work) through; consult; examine
    inspect; refine; suggest; lay out; poke; be suspicious; wrap up; tick; evaluate; assess
    look (?:at|over|through|only|back); turn; go (?:on|back|to|into|through); jump; skip; move on
    start (?:with|by); begin; return; revisit; finish; check; consider; think; reflect; imagine
    describe; explain; summari[sz]e; sum up; boil; list; name; write; state; restate; give; say
    tell; note down; jot; record; copy out; set out; sketch; outline; formulate; discuss; report
    mention; include; indicate; identify; point (?:to|out); comment on; walk (?:me|us|through)
    mark (?:what|any|every|each|the|important); highlight; underline; circle; rank; sharpen
    guess; form an?; make an? (?:guess|prediction|list|note); decide; judge; ask; answer; bring
    be (?:aware|specific|honest|brief); bear in mind; keep (?:in mind|reading|going|it); focus
    remember (?:that|the); make sure; do not (?:stop|worry|copy|look|read|exceed); aim for; try to
    enumerate; annotate; note any; address; propose; offer; sum (?:it|the paper) up
    suppose that; close each; submit; upload; hand in; feel free
    in (?:one|two|three|a|\d+|your own|no more|at most) ... (?:sentences?|lines?|words)
""")
LEAD_IN = either("from; using; after; before; without; based; in; for; on; with; having; once; if")
ABOUT_THE_ANSWER = either(r"""
    nothing (?:to write|in writing|to hand in); no ... (?:needed|expected|required); will do$
    is (?:fine|enough|plenty)$; at least (?:one|two|three|\d)$; fine to be wrong
    (?:sentences|words|lines|bullets) (?:max|at most)
""")
PREDICTIONS = either("(?:my )?predictions$")
PART = either(r"""
    (?:part|pass|round) (?:\d|one|two|ii?); section [ab]; (?:first|second|1st|2nd) (?:pass|read\w*)
""")
PLACEHOLDER = either(r"""
    ... (?:answer|response|text) (?:goes )?here; (?:type|write|insert) here; leave blank.{0,20}
    to ?do\b.{0,40}; tb[adc]; n a; x+; wip; blank; coming soon; not ... yet; answer; nbsp
    (?:fill (?:in )?)?later; (?:ran )?(?:out of|no) time.{0,20}; skip(?:ped)?(?: this| it)?
    (?:i )?(?:will|ll|to) (?:do|fill|add|finish|come back)\b.{0,30}
""")

# The paper.
AUTHORS = either(r"""
    we (?:\w+ )?(?:propose|introduce|present|show|demonstrate|find|found|observe|argue|report)
    we (?:\w+ )?(?:hypothesi[sz]e|evaluate|investigate|employ|refer|denote|leave|ask|believe)
    we (?:conjecture|suspect|suggest|contend); in this work; et al (?:19|20)\d\d
    our (?:model|method|approach|result|experiment|work|analysis|finding|system|contribution)s?
""")
RETOLD = either(r"""
    (?:it|they|paper|authors|work|study) (?:\w+ )?(?:asks?|wonders?|tests?|want\w* to know)
    (?:research|their|its|central|main|paper s) questions?; let s (?:find out|see)
    the questions? (?:is|are)
""")

# The student.
QUESTION_WORD = either("how; why; where; what; whether; which; when; who")
AUXILIARY = either("is; are; was; were; do; does; did; can; could; would; should; will; has; have")
NOT = either("not; never; nowhere; hardly")
NOT_GRASPED = either(rf"""
    {NOT} ... (?:underst(?:and|ood|anding)|get(?! through| to| round)|seen?|follow|know|grasp|tell)
    {NOT} ... (?:sure|certain|clear|obvious|familiar|heard|come across|(?:work|figure|make)\w* out)
    (?:hard|difficult|struggl\w+|fail\w*|trouble|unable) ... (?:see|understand|tell|follow)(?:ing)?
    (?:hard|difficult|struggl\w+|trouble) ... (?:grasp|picture|imagine|(?:work|figure)\w* out)
    no (?:idea|clue); unclear; unsure; confus(?:ed|es me); puzzle(?:d|s me); idk; dunno
    lost (?:at|on|me|about|as); got lost; stuck on; need to look up
    (?:fuzzy|hazy|shaky|vague) (?:on|about); wrap my head around
""")
NOT_TOLD = either(rf"""
    {NOT} ... (?:say|said|explain|tell|mention|justif|state|discuss|find|found)\w*
""")
CURIOUS = either(r"""
    wonder(?:ing|ed)?; curious; ask myself; (?:bugs|bothers|nags|nagging|bugging) me
    (?:my|open) ... question is
    (?:like|love|want|interested|interesting) to (?:know|see|understand|hear|(?:find|work) out)
""")
WHAT = either(f"{QUESTION_WORD}; if; the (?:point|reason|purpose|need)")
INDIRECT = either(rf"""
    (?:{NOT_GRASPED}|{NOT_TOLD}|{CURIOUS}) (?:\w+ )?... {WHAT}; (?:i|m|am) {CURIOUS} about
""")
DIRECT = r"(?:(?:but|and|so|also|then|still|ok) )*" + either(rf"""
    why not; how come; what if; what happens (?:if|when); {AUXILIARY} not the
    (?:why|how|where|what)(?: exactly| on earth| many \w+| much)? {AUXILIARY}
    (?!do (?:it|this|that)){AUXILIARY}(?: not)? (?:it|this|that|there|they|we|anyone)(?= )
    so (?:does|do|did) (?!not)\w+
""")
ONLY_A_WORD = either(r"""
    (?:know|idea|clue|sure|underst\w+|hazy on) what \w+ ... (?:is|are|means?|measures)(?! for)
    (?:know|idea|clue|sure|underst\w+) what is ... \w+$
""")
NO_SUBJECT = either("it; is; s; was; still; but; and; also; am; do; a; bit; really; just; can")
NAMED_BEFORE = either(r"""
    (?:is|are|was|were|remains?|stays?) ... (?:unclear|not clear|a mystery|beyond me|confusing)
    (?:is|are|was|were) ... (?:new|unknown|unfamiliar|foreign|opaque|greek) (?:\w+ )?to me
    over my head
    (?:lost|escapes|confuse[sd]|threw) me; (?:means?|meant) nothing to me
    (?:which|(?<!admit )(?<!say )(?<!is )that) i ... not ... (?:know|understand|familiar|get)
    which i ... never (?:seen|heard|met|underst\w+)
""")
GRASPED = either(r"""
    already; no problem; makes? sense; clicked; (?:fine|comfortable|ok|okay) with
    i (?:do )?(?:know|knew|understand|understood|studied|covered|get)
    (?:is|are|was|were) (?:\w+ )?(?:fine|ok|okay|clear|easy|familiar)
""")
REPLY = either(r"""
    because; yes; no(?! idea| clue); nope; not really; simple; easy; well; by \w+ing; turns out; you
""")
SETTLED = either(r"""
    (?:wondered|was \w* ?asking|at first|initially) .* but .* (?:cleared|answer|explain|turns)\w*
    never mind; nvm; oh wait
""")
SETTLES = either("answered; solved; settled; resolved")

# A prediction. These see punctuation too.
EVEN = either(r"tied?; draw; (?:the |about )?same; equal(?:ly)?; no (?:\w+ )?difference; neither")
WINS = either("wins?; beats?; better; ahead; best; over; outperforms?")
LOSES = either("worse; loses?; behind; hurts?; beaten; fails?")
HEDGED = either(r"not; cannot; \w+n['’]t; no(?! difference); never; doubt; unlikely; or; if")
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

MISTYPED = frozenset(
    ["understand", "wonder", "wondering", "whether", "confused", "unclear", "curious"]
)
