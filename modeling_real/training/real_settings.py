from dataclasses import dataclass

from .settings import Settings, flag


@dataclass
class RealSettings(Settings):
    """The flags of a REAL run, beside the shared ones."""

    train_file: str | None = flag(None, "your own solved problems, instead of --dataset")
    validation_file: str | None = flag(None, "by default a tenth of train_file is held out")
    columns: str | None = flag(None, "the files' column names, if unusual: question=Text,equation=Formula")
    encoding: str | None = flag(None, "the files' encoding, if not UTF-8")
    fold: int | None = flag(None, "0 to 4: that fold of the 5-fold protocol, instead of the fixed split")
    prepared_dir: str | None = flag(None, "augmented data: read if it exists, else written (default: in output_dir)")
    preprocessing_num_workers: int = flag(1, "processes that write and augment the data")

    retriever: str | None = flag(
        None, "word2vec, trained, or a SentenceTransformer (default: word2vec, or the checkpoint's)"
    )
    prune_vocabulary: bool = flag(False, "keep only the word pieces of the data and of common Chinese")
    word_tokens: int = flag(0, "make this many frequent Chinese words one token each: shorter texts, faster steps")
    word_links: bool = flag(False, "mark the words that recur, and the number each belongs to (a checkpoint's stay)")
    normalise_equations: bool = flag(True, "operands in text order, and a+b-b cancelled")
    generate: dict[str, int] | None = flag(
        None,
        "rows to write of: rewritten, altered, converted, reversed, distorted, curriculum, composed, lessons, "
        "unanswerable",
    )
    mixture: dict[str, int] | None = flag(None, "rows of each source in an epoch (default: each row once)")
    focus: float = flag(0.0, "within a source, draw a kind of row by its error rate to this power; 0 draws evenly")

    num_hidden_layers: int | None = flag(None, "cut the encoder down to this many layers")
    num_representation_layers: int | None = flag(None, "how many of them are the representation module (default: half)")
    hidden_size: int | None = flag(None, "cut the encoder down to this width")
    intermediate_size: int | None = flag(None, "cut its feed-forward layers down to this width")
    hidden_dropout_prob: float = flag(0.1, "dropout")
    use_memory: bool = flag(True, "train and solve with analogues")
    use_copy_head: bool = flag(True, "the pointer of the reasoning module")
    inductive_weight: float = flag(1.0, "λ; 0 switches the inductive loss off")
    label_smoothing: float = flag(0.1, "label smoothing")
    int8_storage: bool | None = flag(None, "store the weights as int8 (default: as the checkpoint that is fine-tuned)")

    train_top_k: int = flag(1, "analogues of each training problem")
    mixture_temperature: float | None = flag(None, "weight analogues by softmax(score / this) instead of equally")
    analogue_dropout: float = flag(0.1, "the share of training problems that get no analogue")
    analogue_sampling: float = flag(0.3, "the share that get their second or third nearest, or now and then any")
    analogue_variation: float = flag(0.0, "the share whose analogue is a generated variant, and so teaches more itself")
    word_noise: float = flag(0.0, "the share of words that are masked or replaced")
    teacher: str | None = flag(None, "a REAL checkpoint to cut the model from, and to distil")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.dataset = None if self.train_file else self.dataset or "math23k"
