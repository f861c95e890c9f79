"""How often the reader finds the subject of sentences that people wrote.

    python -m benchmarks.reader DATA/sentences.txt

The file holds 2,040 sentences of Refer-YouTube-VOS (Seo et al. 2020), none of which the reader is trained on.
"""

import argparse
from pathlib import Path

from maskstream.settings import Settings
from maskstream_core.checkpoints import find
from maskstream_core.labels import COCO_LABELS
from maskstream_core.language.parsing import Parser
from maskstream_core.language.reading import Language
from maskstream_core.weights import SHIPPED

LINES = slice(3, None, 13)
SUBJECTS = """
puppy seal deer leopard umbrella turtle person monkey person man person turtle snail jellyfish squirrel hand person hand
zebra person lizar person person hand sheep microphone chamelon person holder owl ring giraffe rabbit person flag person
butterfly man shark hand person watch person dog lady person lizard person duck bike dolphin girl watch box dog camel
person skateboard duck seal hat shovel panda elk horse sedan dog puppy bottle motorbike paw cat plant sink rabbit person
fish cat woman bottle truck skateboard cat holder bus bowl zebra hand hand dolphin deer person penguin cow car ape
giraffe duck dog glasses gorilla package snake man ape snail knife rabbit umbrella car shark cat lizard person skydiver
cow clothe girl man dolphin panda skateboard person backpack book frog jellyfish sheep kayak man chameleon monkey
penguin fish person snake microphone frisbee saddle person sheep deer frog elephant dog lady gorilla fox boat lizard
person gorilla lizard person lady deer whale
"""
"""Model-labelled: the last word of the subject's noun on each of those lines."""


def main():
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("sentences", type=Path)
    sentences, config = arguments.parse_args().sentences.read_text("utf-8").splitlines(), Settings().models()
    weights = find(config.selector_model or str(SHIPPED), "selector_model").folder
    parse = Parser(Language(find(config.text_model, "text_model").folder, weights), COCO_LABELS).parse

    labelled = list(zip(sentences[LINES], SUBJECTS.split(), strict=True))
    wrong = [(text, noun) for text, noun in labelled if parse(text)[0].noun.split()[-1] != noun]
    for text, noun in wrong:
        print(f"{parse(text)[0].noun!r} for {noun!r}: {text}")
    print(f"The subject is right in {len(labelled) - len(wrong)} of {len(labelled)}.")
    single = sum(len(own) == 1 and not (own[0].several or own[0].anything) for own in map(parse, sentences))
    print(f"{single} of all {len(sentences)} are read as one named object, which is what nearly all of them mean.")


if __name__ == "__main__":
    main()
