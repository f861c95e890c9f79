"""Peak memory and CPU time of `maskstream segment` on a video, and on the same one played ten times to and fro.

python -m benchmarks.memory VIDEO [-e SENTENCE] [--times 10]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import av


def repeat(source, target, times):
    with av.open(source) as original, av.open(target, "w") as copy:
        stream = original.streams.video[0]
        images = [frame.to_ndarray(format="rgb24") for frame in original.decode(stream)]
        output = copy.add_stream(
            "libx264", stream.average_rate, {"preset": "ultrafast"}, width=stream.cctx.width, height=stream.cctx.height
        )
        for turn in range(times):
            for image in images[:: -1 if turn % 2 else 1]:
                copy.mux(output.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        copy.mux(output.encode())


def cost(video, arguments):
    """Peak MiB, and CPU seconds."""
    command = [sys.executable, "-m", "maskstream", "segment", video, *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("-e", "--expression")
    parser.add_argument("--times", type=int, default=10)
    options = parser.parse_args()
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for times in 1, options.times:
            repeat(options.video, video := Path(folder) / f"{times}.mp4", times)
            costs.append(cost(video, ["-e", options.expression] if options.expression else []))
    least, shortest = costs[0]
    for times, (peak, seconds) in zip((1, options.times), costs, strict=True):
        print(f"{times} x: {peak:.0f} MiB ({peak / least - 1:+.1%}), {seconds:.0f} s ({seconds / shortest:.1f} x)")


if __name__ == "__main__":
    main()
