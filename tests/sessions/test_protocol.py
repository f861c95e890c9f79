"""Whatever order frames come in, and however often, the records are those of the accepted frames sent plainly."""

import asyncio
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from maskstream.errors import FrameConflictError, SessionEndedError
from maskstream.options import SessionOptions
from tests.sessions.helpers import anonymous, of_type, png, results, run_live

# An index relative to the next one, and which picture to send; or the end.
moves = st.lists(st.tuples(st.sampled_from([0, 0, 0, 0, -1, -2, 1, 3]), st.integers(0, 2)) | st.none(), max_size=14)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(moves=moves.map(lambda moves: sorted(moves[:-3], key=lambda move: move is None) + moves[-3:]))
async def test_repeated_missing_and_disordered_frames(sessions, worker, images, moves):
    name = (await sessions.create("", SessionOptions())).id
    accepted, answers, ended = [], [], False
    for move in moves:
        session = await sessions.get("", name)  # As if through another frontend each time.
        if move is None:
            await session.end()
            ended = True
            continue
        index, picture = max(0, len(accepted) + move[0]), move[1]
        request = session.put_frame(index, png(images[picture]))
        if index < len(accepted) and accepted[index] == picture:
            assert await request == answers[index]
        elif index >= len(accepted) and ended:
            with pytest.raises(SessionEndedError):
                await request
        elif index == len(accepted):
            accepted.append(picture)
            answers.append(await request)
        else:
            with pytest.raises(FrameConflictError) as caught:
                await request
            assert caught.value.details == {"next_index": len(accepted)}
    session = await sessions.get("", name)
    await session.end()
    records = anonymous(await results(session))
    assert of_type("frame", records) == list(map(json.loads, answers))
    assert records == await run_live(sessions, [images[picture] for picture in accepted])


async def test_of_rivals_for_one_index_exactly_one_picture_wins(sessions, worker, images):
    name = (await sessions.create("", SessionOptions())).id
    for index in range(5):
        rivals = [(await sessions.get("", name)).put_frame(index, png(images[n % 3])) for n in range(6)]
        answers = await asyncio.gather(*rivals, return_exceptions=True)
        first, second = [n for n, answer in enumerate(answers) if not isinstance(answer, FrameConflictError)]
        assert (second - first, answers[first]) == (3, answers[second])
