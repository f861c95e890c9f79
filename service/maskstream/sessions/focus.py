"""Sentences and prompts: their limits, and how they change."""

from maskstream.options import SessionUpdate
from maskstream.sessions.layout import Focus, Intake
from maskstream.settings import Settings


def check_focus(focus: Focus, settings: Settings) -> None:
    longest = max(map(len, focus.expressions.values()), default=0)
    settings.check("max_expressions", len(focus.expressions), "sentences")
    settings.check("max_expression_length", longest, "characters in a sentence")
    settings.check("max_prompts", len(focus.prompts), "prompts")


def refocus(intake: Intake, update: SessionUpdate) -> Intake:
    """A sentence that stays keeps its number, no number is given twice, and a prompt sent twice counts once."""
    if intake.size:
        Focus(prompts=update.prompts).check_within(intake.size)
    added_prompts = [
        prompt.model_copy(update={"frame": intake.next_index}) if prompt.frame is None else prompt
        for prompt in update.prompts
    ]
    prompts = intake.focus.prompts + [prompt for prompt in added_prompts if prompt not in intake.focus.prompts]
    expressions, next_number = intake.focus.expressions, intake.next_expression
    if update.expressions is not None:
        wanted = dict.fromkeys(update.expressions)
        expressions = {number: text for number, text in expressions.items() if text in wanted}
        kept = set(expressions.values())
        added = [text for text in wanted if text not in kept]
        expressions |= dict(enumerate(added, next_number))
        next_number += len(added)
    focus = Focus(expressions=expressions, prompts=prompts)
    return intake.but(focus=focus, focus_sent=False, next_expression=next_number)
