// How the mouse and the keyboard work a chart. `behaviour` is as `chart` takes it.
"use strict";

/** A press that moves fewer pixels than this is a click. */
const LEAST_DRAG = 4;
const KEY_HINT = "Arrows read values, + and - zoom, 0 goes back.";

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function showValues(plot, { hover }, left, top) {
  const box = plot.over.getBoundingClientRect();
  const shown = hover(plot, left, top);
  if (shown) tooltip.show(box.left + left, box.top + top, shown.title, shown.rows);
  else tooltip.hide();
}

function followMouse(plot, behaviour) {
  const { over } = plot;
  const { zoom, pick } = behaviour;
  const place = (event) => {
    const box = over.getBoundingClientRect();
    return [clamp(event.clientX - box.left, 0, box.width), event.clientY - box.top];
  };
  over.onmousemove = (event) => showValues(plot, behaviour, ...place(event));
  over.onmouseleave = () => tooltip.hide();
  if (!zoom) return;

  // uPlot's own drag jumps to the chart's end when the pointer slips off a narrow chart.
  const selection = over.appendChild(element("div", { className: "selection", hidden: true }));
  let pressedAt, undoPick;
  let hasDragged = false;
  const dragged = (event) => [pressedAt, place(event)[0]].sort((a, b) => a - b);
  over.onpointerdown = (event) => {
    if (event.button !== 0) return;
    [pressedAt, hasDragged] = [place(event)[0], false];
    over.setPointerCapture(event.pointerId);
  };
  over.onpointermove = (event) => {
    if (pressedAt === undefined) return;
    const [left, right] = dragged(event);
    selection.hidden = right - left < LEAST_DRAG;
    hasDragged ||= !selection.hidden;
    Object.assign(selection.style, { left: `${left}px`, width: `${right - left}px` });
  };
  over.onpointerup = (event) => {
    if (!selection.hidden) zoom.show(...dragged(event).map((left) => plot.posToVal(left, "x")));
  };
  over.onlostpointercapture = () => ([pressedAt, selection.hidden] = [undefined, true]);

  // A double-click starts with a click, whose pick it must take back.
  over.onclick = (event) => {
    if (event.detail === 1) undoPick = hasDragged ? undefined : pick?.(plot, place(event)[1]);
  };
  over.ondblclick = () => {
    undoPick?.();
    undoPick = undefined;
    zoom.reset();
  };

  const onWheel = (event) => {
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(clamp(event.deltaY / 100, -0.5, 0.5));
      zoom.scale(factor, plot.posToVal(place(event)[0], "x"));
    } else if (isSideways) {
      zoom.move(((zoom.to - zoom.from) * (event.deltaX || event.deltaY)) / over.clientWidth);
    } else {
      return;
    }
    event.preventDefault();
  };
  over.addEventListener("wheel", onWheel, { passive: false });
}

function followKeys(plot, behaviour) {
  const { zoom, pick, step } = behaviour;
  // In the axes' units, so that it keeps its place through a zoom.
  let cursor;
  const arrow = (right, down) => (isLong) => {
    cursor = step(cursor, right * (isLong ? 10 : 1), down * (isLong ? 10 : 1));
    if (zoom && cursor) zoom.move(cursor.x - clamp(cursor.x, zoom.from, zoom.to));
  };
  const scale = (factor) => () => zoom?.scale(factor, cursor?.x ?? zoom.from);
  const actions = {
    ArrowLeft: arrow(-1, 0),
    ArrowRight: arrow(1, 0),
    ArrowUp: arrow(0, -1),
    ArrowDown: arrow(0, 1),
    "+": scale(0.5),
    "=": scale(0.5),
    "-": scale(2),
    0: () => zoom?.reset(),
    Enter: () => pick?.(plot, plot.valToPos(cursor.y, "y")),
  };
  const act = async (action, isLong) => {
    const isOutOfSight = zoom && cursor && (cursor.x < zoom.from || cursor.x > zoom.to);
    cursor = step(isOutOfSight ? undefined : cursor, 0, 0);
    action(isLong);
    // uPlot takes on a new scale in a microtask.
    await Promise.resolve();
    if (!cursor) return;
    const [left, top] = [plot.valToPos(cursor.x, "x"), plot.valToPos(cursor.y, "y")];
    plot.setCursor({ left, top });
    showValues(plot, behaviour, left, top);
  };
  plot.over.onkeydown = (event) => {
    if (event.key === "Escape") tooltip.hide();
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(actions[event.key], event.shiftKey);
  };
  plot.over.onfocus = () => {
    // After the browser has scrolled the chart into view.
    if (plot.over.matches(":focus-visible")) requestAnimationFrame(() => act(() => {}));
  };
  plot.over.onblur = () => {
    plot.setCursor({ left: -10, top: -10 });
    tooltip.hide();
  };
}
