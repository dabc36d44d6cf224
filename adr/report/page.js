"use strict";

for (const box of document.querySelectorAll(".animation")) {
  const { time, rods, moment, ...motions } = JSON.parse(box.dataset.animation);
  const [left, right] = box.querySelectorAll("svg");
  const [slider, corrected] = box.querySelectorAll("input");
  const button = box.querySelector("button");
  const clock = box.querySelector("output");
  let timer = null;

  const draw = (picture, points) => {
    const lines = rods.map(([from, to]) => `M${points[from]}L${points[to]}`).join("");
    const dots = points.map((point) => `M${point}h0`).join("");
    picture.innerHTML = `<path d="${lines}"/><path d="${dots}"/>`;
  };
  const show = () => {
    const frame = slider.valueAsNumber;
    const other = corrected.checked ? "corrected" : "simulated";
    draw(left, motions.real[frame]);
    draw(right, motions[other][frame]);
    right.setAttribute("class", other);
    right.nextElementSibling.textContent = other;
    clock.textContent = `${time[frame].toFixed(2)} s`;
    clock.classList.toggle("diverged", !corrected.checked && moment !== null && time[frame] >= moment);
  };
  const advance = () => {
    slider.value = (slider.valueAsNumber + 1) % time.length;
    show();
  };
  const play = (on) => {
    clearInterval(timer);
    timer = on ? setInterval(advance, 1000 * (time[1] - time[0])) : null;
    button.textContent = on ? "Pause" : "Play";
  };

  slider.max = time.length - 1;
  slider.addEventListener("input", () => { play(false); show(); });
  corrected.addEventListener("input", show);
  button.addEventListener("click", () => play(timer === null));
  show();
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}
