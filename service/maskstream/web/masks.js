// Drawing a frame's objects, in the colours of the overlay video.

export const colour = (id) => `hsl(${(50 + id * 137.508) % 360} 95% 68%)`;
export const title = (object) => `${object.label} ${object.id}`;

/** COCO writes signed numbers five bits to a character, and from the fourth on as differences from two before. */
function runs(counts) {
  const lengths = [];
  for (let position = 0; position < counts.length; ) {
    let [value, scale, digit] = [0, 1, 0];
    do {
      digit = counts.charCodeAt(position++) - 48;
      value += (digit & 31) * scale;
      scale *= 32;
    } while (digit & 32);
    if (digit & 16) value -= scale;
    lengths.push(lengths.length > 2 ? value + lengths.at(-2) : value);
  }
  return lengths;
}

/** For each column that the mask touches, the rows at which it begins and ends, in turn. */
function columns({ size: [height], counts }) {
  const edges = new Map();
  let position = 0;
  runs(counts).forEach((length, number) => {
    for (let start = position; number % 2 && start < position + length; ) {
      const x = Math.floor(start / height);
      const stop = Math.min(position + length, (x + 1) * height);
      if (!edges.has(x)) edges.set(x, []);
      edges.get(x).push(start - x * height, stop - x * height);
      start = stop;
    }
    position += length;
  });
  return edges;
}

/** The mask's area and outline as paths, made straight from the runs, so the cost does not grow with its area. */
function trace(mask) {
  const [area, outline, edges] = [new Path2D(), new Path2D(), columns(mask)];
  const line = (x0, y0, x1, y1) => (outline.moveTo(x0, y0), outline.lineTo(x1, y1));
  const pairs = (rows, use) => rows.forEach((row, at) => at % 2 && row > rows[at - 1] && use(rows[at - 1], row));
  let [summit, highest] = [[], Infinity];
  for (const [x, rows] of edges) {
    pairs(rows, (top, bottom) => area.rect(x, top, 1, bottom - top));
    for (const row of rows) line(x, row, x + 1, row);
    // Sorted together, two columns' rows pair up into the stretches where the columns differ.
    const changes = [...rows, ...(edges.get(x - 1) ?? [])].sort((one, other) => one - other);
    pairs(changes, (top, bottom) => line(x, top, x, bottom));
    if (!edges.has(x + 1)) pairs(rows, (top, bottom) => line(x + 1, top, x + 1, bottom));
    if (rows[0] < highest) [summit, highest] = [[], rows[0]];
    if (rows[0] === highest) summit.push(x);
  }
  return { area, outline, peak: [summit[summit.length >> 1], highest] };
}

/** `unit` is how many of the canvas's pixels make one CSS pixel. */
export function drawObjects(context, objects, unit) {
  const { width, height } = context.canvas;
  const tags = objects.map((object) => {
    const { area, outline, peak } = trace(object.mask);
    const [across, down] = [width / object.mask.size[1], height / object.mask.size[0]];
    context.save();
    context.scale(across, down);
    context.fillStyle = context.strokeStyle = colour(object.id);
    context.lineWidth = (2 * unit) / across;
    context.lineCap = "square";
    context.stroke(outline);
    context.globalAlpha = 0.4;
    context.fill(area);
    context.restore();
    return [object, peak[0] * across, peak[1] * down];
  });
  for (const tag of tags) drawTag(context, ...tag, unit);
}

function drawTag(context, object, x, y, unit) {
  context.font = `600 ${12 * unit}px ${getComputedStyle(context.canvas).fontFamily}`;
  const [width, height] = [context.measureText(title(object)).width + 14 * unit, 20 * unit];
  const left = Math.max(0, Math.min(x - width / 2, context.canvas.width - width));
  const top = Math.max(0, y - height - 5 * unit);
  context.fillStyle = colour(object.id);
  context.beginPath();
  context.roundRect(left, top, width, height, 6 * unit);
  context.fill();
  context.fillStyle = "#0c0e14";
  context.textBaseline = "middle";
  context.fillText(title(object), left + 7 * unit, top + height / 2 + unit / 2);
}
