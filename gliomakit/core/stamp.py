"""What every output must say about the model behind it."""

from dataclasses import dataclass, replace

NOTICE = "Research software, not a medical device."
_SHARE_WORTH_A_WARNING = 0.1


@dataclass(frozen=True)
class Stamp:
    """A model's AUC on held-out patients, with its 95% interval, and whether it was trained on the phantom."""

    method: str
    auc: float
    auc_low: float
    auc_high: float
    patients: int
    demonstration: bool
    remarks: str = ""  # on what the figures do and do not cover

    @property
    def validated(self) -> bool:
        """Whether the model is shown to do better than chance."""
        return self.auc_low > 0.5

    @property
    def figures(self) -> str:
        interval = f"95% CI {self.auc_low:.2f}-{self.auc_high:.2f}"
        return f"Held-out AUC {self.auc:.2f} ({interval}), {self.patients} patients{self.remarks}"

    def with_remark(self, remark: str) -> "Stamp":
        return replace(self, remarks=f"{self.remarks}, {remark}")

    @property
    def warnings(self) -> list[str]:
        return [
            *(["DEMONSTRATION: trained on synthetic data"] if self.demonstration else []),
            *([] if self.validated else ["UNVALIDATED: not shown to be better than chance"]),
        ]

    @property
    def flags(self) -> list[str]:
        """The warnings, in one word each."""
        return [warning.partition(":")[0] for warning in self.warnings]

    @property
    def text(self) -> str:
        return ". ".join([*self.warnings, self.figures])

    @property
    def short(self) -> str:
        """At most 64 ASCII characters, for file headers."""
        return " ".join([*self.flags, f"AUC {self.auc:.2f} ({self.auc_low:.2f}-{self.auc_high:.2f}) n={self.patients}"])


def share_warnings(whole: str, whole_ml: float, doubts_ml: dict[str, float]) -> list[str]:
    """Such as "12% of the lesion has no data.", for each doubt that covers enough of the whole to matter."""
    return [
        f"{part_ml / whole_ml:.0%} of the {whole} {doubt}."
        for doubt, part_ml in doubts_ml.items()
        if part_ml > _SHARE_WORTH_A_WARNING * whole_ml
    ]
