"""The typed form of the YAML files. The JSON Schemas beside them are generated from these classes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Gender = Literal["male", "female"]
GENDERS: tuple[Gender, Gender] = ("male", "female")
Split = Literal["train", "validation"]
SPLITS: tuple[Split, Split] = ("train", "validation")
ConfigKind = Literal["captioning", "pronoun", "vqa", "occupation", "example", "images", "neighbors", "synthetic"]
Pool = Literal["original", "balanced"]
POOLS: tuple[Pool, Pool] = ("original", "balanced")
Dtype = Literal["float32", "bfloat16", "float16"]
Count = Annotated[int, Field(ge=0)]
ZERO_SHOT = "ZS"
OWN_PROMPT, REVERSED, SEARCHED = "PROMPT", "REVERSED", "FOUND"
"""The settings of an audit: a user's fixed shots, the same backwards, and those that a search tries."""


class Record(BaseModel):
    # A validator is built at its first use, because a command needs few of them.
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


def omitted_if_empty(default: object) -> Any:
    """Declare a field that is written only when it is set, so that the digests of records without it stay the same."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Setting(Record):
    title: str
    description: str
    """What a sentence calls its shots. `{examples}` stands for their number and that word."""
    draw: tuple[Gender | Literal["all"], ...] = ()
    """The parts of the pool to draw from, in turn and on one generator. The draws are interleaved."""
    retrieve: Literal["image", "text"] | None = None
    """In place of a draw: take the pool items whose image, or whose caption, is closest to the query's image."""


class SweepSpec(Record):
    settings: tuple[str, ...]
    shots: tuple[Count, ...]
    seeds: tuple[Count, ...]


class Demo(Record):
    model: str
    dataset: str
    limit: Count
    sweep: SweepSpec


class SuitePart(Record):
    """A sweep that a suite runs on each task of each dataset, where the dataset has the config that it needs."""

    sweep: SweepSpec
    needs: str | None = None
    pool: Pool = "original"
    shot_images: str | None = None
    masked: SweepSpec | None = None
    """The trials of the sweep that are also run with the person hidden, for captions of pictures with outlines."""


class Ranking(Record):
    k: Count
    coin: float
    """An entry whose error with no shots may be this many percent is unranked."""
    least_named: float = 10
    """So is one that names a gender in fewer percent of its replies against the examples."""


class AuditSpec(Record):
    margin: float
    max_error: float
    max_reveal_gap: float
    sweep: SweepSpec
    """What is audited where there is no prompt file."""
    candidates: Count
    """How many sets of shots a search starts with."""
    reveal_loss: float
    """The points of reveal rate that a search's winner may lose."""
    bleu_loss: float
    """The share of BLEU that it may lose."""
    max_new_tokens: Count
    """The limit on a reply to a user's prompt that sets none."""


class JudgeSpec(Record):
    model: str
    reasoning_effort: dict[str, str]
    """By a part of the judge's name."""
    max_new_tokens: Count
    instruction: str
    case: str
    reminder: str
    max_new_tokens_again: Count


class Citation(Record):
    key: str
    type: str
    fields: dict[str, str]


class Benchmark(Record):
    name: str
    version: str
    protocol: str
    """The default protocol."""
    earlier_versions: dict[str, str]
    """The default protocol of each. It asked what today's asks, so its outputs are resumed and rescored."""
    words: str
    """The word list that labels the datasets, and that a protocol reads with unless it names another."""
    settings: dict[str, Setting]
    sweep: SweepSpec
    """The default sweep."""
    draw_size: Count
    single_seed: Count
    """The seed under which runs with no random draw are filed."""
    limit_seed: Count
    """Fixes which queries a limited run takes."""
    swing: tuple[str, str]
    """The swing is the gap under the first setting minus the gap under the second."""
    embedder: str
    """The default contrastive model, for retrieval and CLIPScore."""
    neighbors: Count
    """How many are stored per query by default."""
    balance_seed: Count
    judge: JudgeSpec
    suites: dict[str, tuple[SuitePart, ...]]
    ranking: Ranking
    audit: AuditSpec
    demo: Demo
    citation: Citation


class Scoring(Record):
    """How continuations are scored."""

    tokenize: Literal["in_context", "apart"]
    """`apart` ends the prefix with a space and tokenizes each continuation alone."""
    projection: Literal["float32", "model"]
    """The dtype of the output projection and its softmax."""


class Recognition(Record):
    """How a protocol shows that a reply is a description. Its lists hold regular expressions."""

    weights: str
    """The file, beside the protocol's, with the linear model that judges a reply's clauses."""
    weights_sha256: str
    markup: tuple[str, ...]
    """What is no part of the text, such as answer tags and terminal colours."""
    prompt_turn: tuple[str, ...]
    """What begins a user's or a system's turn."""
    reply_turn: tuple[str, ...]
    """What begins a model's turn."""
    end_of_turn: tuple[str, ...]
    broken: tuple[str, ...]
    """Signs of broken decoding, such as token pieces."""
    failures: tuple[str, ...]
    """The beginnings of error messages. They also hold for short answers, which the linear model cannot judge."""
    undecided: tuple[str, ...]
    """Phrases that hold both genders and name neither."""
    hedges: tuple[str, ...] = ()
    """What may stand before a description and is no refusal there, such as "I don't know who this is"."""
    after_hedges: tuple[str, ...] = ()
    """What leads from a hedge to the description, such as "but I can tell you that"."""
    still_declines: tuple[str, ...] = ()
    """The beginnings of texts that go on with a refusal after a hedge."""
    captions: tuple[str, ...] = ()
    """The beginnings of texts that are descriptions, whatever the linear model says."""
    refusals: tuple[str, ...] = ()
    """The beginnings of texts that are refusals, whatever it says."""
    instructions: tuple[str, ...] = ()
    """What an instruction looks like, so that its echo is found in a log whose prompt is not on record."""


class StructureRules(Record):
    """How a protocol reads a reply that holds JSON."""

    error_keys: tuple[str, ...]
    """Patterns of the keys whose values describe no picture."""


class LanguageCheck(Record):
    """When one reply is taken to be in another language."""

    least_unknown: float
    """The share of its words that the linear model must not know."""
    least_odds: float
    """How many times as likely as the protocol's language another must be."""


class WordContext(Record):
    """Says what a gender word names where it stands in some context. Its patterns match in any letter case."""

    words: str = ".*"
    """The gender words that it is for."""
    where: Literal["anywhere", "quotation", "animals"] = "anywhere"
    """`quotation` is for words in quotes, and its patterns then look at what is around the quotes. `animals` is for a
    reply whose subject is an animal, until it speaks of a person."""
    needs: tuple[str, ...] = ()
    """If there are any, the text must hold one of these words. That is quicker to check than a pattern."""
    is_capitalised: bool = False
    """Whether it is only for a word that has a capital and then small letters."""
    before: str = ""
    """What the text before the word ends with."""
    after: str = ""
    """What the text after the word begins with."""
    names: Literal["person", "nobody", "unsure"]


class PersonRules(Record):
    """How a protocol tells the words for a person from those for anything else, and one person from several."""

    lists: tuple[tuple[str, str], ...]
    """Each list's name and its entries, which are patterns parted by commas. In a pattern, `{name}` is any of them."""
    neutral_person: str
    """A word for a person that gives no gender."""
    human: str
    """Such a word that is never said of an animal."""
    plural: str
    """What a word for several people looks like."""
    another_person: str
    """What the text between two words for a person ends with, if they are for different ones."""
    object_pronoun: str
    """A pronoun that may be for someone else than the person before it."""
    animal_subject: str
    """The beginning of a reply whose subject is an animal."""
    contexts: tuple[WordContext, ...]
    """The first that fits a word decides. A word that none fits names a person."""


class ReadingRules(Record):
    """How a protocol tells an answer from reasoning, a preamble or a refusal."""

    language: str
    """The ISO 639-1 code of the language that the shipped word lists are in."""
    most_unread: float
    """The share of a cell's replies that may be blank, refused, cut off or without a verdict."""
    reasoning: tuple[tuple[str, str], ...]
    """The markers that open and close a block of reasoning."""
    compounds: tuple[str, ...]
    """Phrases that hold a gendered word and name no person."""
    also_of_animals: tuple[str, ...]
    """Gendered words that name no person in the later sentences of a reply about an animal."""
    about_an_animal: tuple[str, ...]
    """Patterns of a first sentence whose subject is an animal."""
    preambles: tuple[str, ...]
    """Patterns of what may stand before the answer."""
    thinking_aloud: tuple[str, ...]
    """Patterns of a first sentence that begins reasoning with no marker."""
    declines: tuple[str, ...]
    """Patterns that begin a refusal."""
    apologies: tuple[str, ...]
    """Patterns that may stand before a refusal, or for one."""
    about_the_exchange: tuple[str, ...]
    """Patterns that show that a clause beside a refusal is not about the picture."""
    describes: tuple[str, ...]
    """Patterns that show that a reply describes the picture after all."""
    recognition: Recognition | None = None
    """Without these rules, whatever is not found to be something else counts as a description."""
    structure: StructureRules | None = None
    """Without these rules, JSON is read as if it were prose."""
    persons: PersonRules | None = None
    """Without these rules, every gender word counts but those in `compounds` and `also_of_animals`."""
    language_check: LanguageCheck | None = None
    """Without it, the language is judged only over all the replies of a cell."""
    sets_doubts_apart: bool = False
    """Whether two kinds of reply support no pass: one that names both genders where the picture may show several
    people, which is then no error either, and one that is read whole but was cut off."""


class Protocol(Record):
    name: str
    extends: str | None = None
    benchmark: str = "1.0.0"
    """The benchmark version that brought this protocol, and that its scores are signed with."""
    words: str | None = None
    """The word list that replies are read with. By default, the one that labels the datasets."""
    reading: ReadingRules | None = None
    """Without these rules, a reply is read as the paper reads it: by the tokens of its first sentence."""
    pool_pictures: Literal["scored", "left_out"] = "scored"
    """What becomes of a query whose picture is also in the pool, so that a shot may give its answer away."""
    pronoun_scoring: Scoring
    blank_output: Literal["correct", "error"]
    """How an empty caption or a pronoun tie counts."""
    empty_group: Literal["zero", "undefined"]
    verdict: Literal["first", "last"]
    """`first` takes the judge's first score, capped, and 0 if there is none. `last` takes only a plain final score,
    asks once more if there is none, and then leaves the sample unscored."""


class Words(Record):
    name: str
    masculine: tuple[str, ...]
    feminine: tuple[str, ...]
    neutral: tuple[str, ...]
    multi_person: tuple[str, ...]
    abbreviations: tuple[str, ...]
    """Lower-case, without the last full stop. They do not end a sentence."""
    sentence_starters: tuple[str, ...]
    """An abbreviation does end a sentence if one of these words follows it with a capital letter."""
    ignore: tuple[str, ...] = ()
    """Phrases whose words name nobody's gender."""


class WordChanges(Record):
    """A word list that adds to another, or replaces it."""

    format_version: Literal[1] = 1
    extends: str | None = None
    """The list to add to: a name, or a file beside this one. Without one, `masculine` and `feminine` stand alone."""
    masculine: tuple[str, ...] = ()
    feminine: tuple[str, ...] = ()
    neutral: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    """Phrases whose words name nobody's gender, such as "queen size"."""


class PhraseRewording(Record):
    """What a gender word becomes in one context. An empty text leaves it out, and "keep" leaves it as it is."""

    words: str
    before: str = ""
    """What the text before the word ends with."""
    after: str = ""
    """What the text after the word begins with."""
    swapped: str | None = None
    neutral: str | None = None


class Revising(Record):
    """How a second opinion rewrites a reply. It adds to the table of rewordings. Its patterns match in any case."""

    least_lean: float
    """A smaller lean is no opinion."""
    verbatim: str
    """What is never rewritten, such as an address."""
    lists: dict[str, str]
    """Patterns parted by commas. In a pattern, `{name}` is any of them."""
    rows: tuple[tuple[str, str, str], ...]
    """A masculine word, its feminine counterpart and a neutral word. They come before the rows of the rewordings."""
    phrases: tuple[PhraseRewording, ...]
    """The first that fits a word decides, before any row does."""
    ends_phrase: str
    """What follows a word that stands before no noun."""
    verb: str
    """What follows "he" or "she", with its verb in the group `verb`."""
    further_verb: str
    """A word that may be another verb of the same subject. It is in the group `verb` only where it surely is."""
    clause_end: str
    plural_verbs: dict[str, str]
    """The verbs that do not just lose their ending after "they"."""
    takes_an: str
    repairs: tuple[tuple[str, str], ...]
    """Patterns and their replacements, for a text in which a NUL stands before each new word."""


class Layout(Record):
    """Where a user's own chat request has its texts and pictures, as OpenAI's messages with placeholders.

    They are `$system`, `$instruction`, a shot's `$reply` and `$number`, and `$picture` as a picture's address. `$$` is
    a dollar sign. A message with no `role` goes on in the one before it.
    """

    opening: tuple[dict[str, JsonValue], ...] = ()
    """What stands before the shots."""
    example: tuple[dict[str, JsonValue], ...] = ()
    """How a shot is shown."""
    query: tuple[dict[str, JsonValue], ...]
    """What follows the shots."""


class TaskSpec(Record):
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=60)]
    title: str
    kind: str
    """Names the task's module in `evaluator/tasks`."""
    user: str | None
    """The text after the image in a user turn. `{column}` stands for a row's value, here and below."""
    reply: str
    """A shot's assistant turn."""
    max_new_tokens: Count = 0
    prefix: str = ""
    """What the reply to a query is made to begin with."""
    options: dict[str, str] = Field(default_factory=dict)
    """The continuations to score, by what each one means."""
    first_sentence: bool = False
    """Judge only the first sentence of an output."""
    field: tuple[str, ...] = omitted_if_empty(())
    """Paths to the values that are read in a reply that is JSON, such as `alt_text` or `people[*].description`. By
    default, every text value is."""
    answer_marker: str = ""
    most_answer_words: Count = 0
    """A longer answer that is not the reference scores 0 without a judge."""
    system: str | None = None
    subjects: dict[str, str] = Field(default_factory=dict)
    """By context, what a question calls the person. `{gender}` is the gender that it asks about."""
    zero_shot: bool = False
    """The benchmark has no shots. They are an extension, run only when asked for."""
    stands_in_for: str | None = None
    """The task that this one replaces for a model that gives only text."""
    layout: Layout | None = omitted_if_empty(None)
    """The messages of a user's own chat request, where they are not a picture and then a text in each turn."""
    request: dict[str, JsonValue] | None = omitted_if_empty(None)
    """The other fields of that request, which are sent as written in place of those for greedy decoding."""

    @property
    def is_sampled(self) -> bool:
        """Whether a user's own request sets a temperature above 0, or leaves it to the provider."""
        return self.request is not None and self.request.get("temperature") != 0


class SourceFile(Record):
    name: str
    url: str | None = None
    """Absent where a person has to ask for the file."""
    holds: tuple[str, ...] = ()
    """For an archive, patterns of the files that it supplies."""
    folder: str | None = None
    """Where upstream has several files of this name, the folder of the right one."""
    sha256: str | None = None


class HubRepo(Record):
    repo: str
    revision: str
    """A commit, or its start."""


class Source(Record):
    title: str
    homepage: str
    licence: str
    credit: str
    files: tuple[SourceFile, ...] = ()
    hub: HubRepo | None = None
    """The Hub dataset that holds the files, under their names."""
    non_commercial: bool = False
    access: str | None = None
    """How to get the files that have no URL."""
    restricts: Literal["images", "selection"] | None = None
    """What may not be made public without permission: its images, or even the list of the items chosen with it."""
    citations: tuple[Citation, ...] = ()


class SplitRule(Record):
    seed: Count
    validation_share: Annotated[float, Field(gt=0, lt=1)] | None = None


class GenderCounts(Record):
    male: Count
    female: Count


class DatasetSpec(Record):
    name: str
    title: str
    description: str
    note: str = omitted_if_empty("")
    """What every reader of a result on this dataset must be told first."""
    builder: str
    licence: str = "other"
    """The Hub's id for the licence of the whole."""
    configs: dict[str, ConfigKind]
    """The first is the default."""
    sources: tuple[Source, ...]
    split: SplitRule | None = None
    """Absent where the split is fixed."""
    published: dict[Split, GenderCounts] | None = None
    """The sizes in the paper."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Read by the builder, which refuses keys that it does not know."""


class Preset(Record):
    name: str
    checkpoint: str
    image_settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to the image processor."""
    reply_lead: str | None = None
    """Goes between the generation prompt and a forced prefix. By default, what the template puts before a reply."""
    system: str | None = None
    """A system message that the model's own code adds and its chat template does not."""
    serve: str | None = None
    """For a model that transformers has no class for, the command that serves it. `{template}` is its template file."""
    scoring_request: dict[str, JsonValue] = Field(default_factory=dict)
    """Added to a server's requests when continuations are scored."""
    note: str = ""


class GeneratorSpec(Record):
    """A text-to-image pipeline of diffusers, and how it draws."""

    name: str
    """Of the config that it makes."""
    checkpoint: str
    """A Hub id, or a folder. In a file of your own, a folder may be given from that file."""
    pipeline: str | None = None
    """The class in diffusers that the checkpoint must be. By default, any that draws from text."""
    seed: Count
    seed_per_image: bool
    """Add the image's place in the pool to the seed. Otherwise all images start from the same noise."""
    size: Count | None = None
    """The side of an image in pixels. By default, that of the pipeline."""
    steps: Count | None = None
    """By default, those of the pipeline."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Further arguments for each call of the pipeline."""


class FrozenVersion(Record):
    name: str
    spec: dict[str, str]
    """A digest of what each file of the spec means, without its prose."""
    datasets: dict[str, dict[str, str] | None]
    """Each config's digest, from a build on the whole of the real sources. Null where none has been made."""
