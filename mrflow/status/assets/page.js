// Draws the moment that the slider is at and, while the run goes on, fetches newer films.

const REPLAY_SECONDS = 8;
const slider = byId("slider");
const timeline = new Timeline(byId("timeline"));
let film = developed(JSON.parse(byId("film").textContent));
let time = null; // Null follows the end.
let chosen = null; // The number of a job.
let playing = null;
let inView = null; // The job that the graph was last scrolled to.

function draw() {
  const moment = momentOf(film, time ?? film.seconds);
  const job = film.jobs.find((each) => each.number === chosen) ?? jobOfInterest();
  const status = moment.last ? film.status : "running";
  document.title = `${film.script} · ${film.status} · mrflow`;
  byId("script").textContent = film.script;
  byId("run").textContent = `run ${film.run ?? ""}`;
  byId("run").title = `started ${new Date(film.started * 1000).toLocaleString()}`;
  Object.assign(byId("status"), { textContent: status, className: status });
  Object.assign(byId("error"), { textContent: film.error, hidden: !(film.error && moment.last) });
  const clock = moment.last ? [film.seconds] : [moment.time, film.seconds];
  byId("clock").textContent = (film.open_ended && moment.last ? "at least " : "") + clock.map(duration).join(" of ");
  byId("play").textContent = playing ? "Pause" : "Replay";
  slider.value = moment.last ? slider.max : (slider.max * moment.time) / film.seconds;
  byId("tiles").replaceChildren(...tiles(moment));
  byId("job").replaceChildren(...(job ? jobPanels(job, moment) : []));
  byId("totals").replaceChildren(...runPanels(film, job, moment));
  drawGraph(film, moment, job);
  if (job && job.number !== inView) scrollToJob(job.number);
  timeline.show(film, moment);
}

// One that a reducer held up, or else the one with the largest key, or else the costliest.
function jobOfInterest() {
  const ranks = (job) => [job.held_up?.[0] ?? 0, job.key.max_records, job.sequential.cpu_seconds];
  const order = (a, b) => ranks(b).map((rank, at) => rank - ranks(a)[at]).find(Boolean) ?? 0;
  return film.jobs.toSorted(order)[0];
}

function scrollToJob(number) {
  const card = byId("graph").querySelector(`.job[value="${number}"]`);
  const pane = byId("graph").parentNode;
  if (chosen === null) pane.scrollTo(card.offsetLeft - (pane.clientWidth - card.offsetWidth) / 2, card.offsetTop - 20);
  inView = number;
}

function goTo(seconds) {
  time = seconds < film.seconds ? seconds : null;
  if (time === null) pause();
  draw();
}

function pause() {
  clearInterval(playing);
  playing = null;
}

slider.oninput = () => {
  pause();
  goTo((slider.value / slider.max) * film.seconds);
};

byId("play").onclick = () => {
  const [from, began] = [time ?? 0, performance.now()];
  const share = () => (performance.now() - began) / 1000 / REPLAY_SECONDS;
  if (playing) pause();
  else playing = setInterval(() => goTo(from + share() * film.seconds), 50);
  goTo(from);
};

// The cards are drawn anew all the time, so the two halves of a click may meet different ones.
byId("graph").onpointerdown = byId("graph").onclick = (event) => {
  chosen = Number(event.target.closest(".job")?.value ?? chosen);
  draw();
};

// The server sets the pace, by holding each request for a while.
async function follow() {
  const tab = Math.random().toString(36).slice(2);
  for (let failures = 0; ["running", "disconnected"].includes(film.status); ) {
    await new Promise((wake) => setTimeout(wake, Math.min(5000, 250 * failures)));
    try {
      film = developed(await (await fetch(`film.json?${tab}`)).json());
      failures = 0;
    } catch {
      if (++failures < 2) continue;
      film.status = "disconnected";
      film.error = `The run does not answer. If it has ended, \`mrflow report ${film.run}\` shows how.`;
    }
    // Drawing would clear the text that someone is about to copy.
    if (getSelection().isCollapsed || !["running", "disconnected"].includes(film.status)) draw();
  }
}

addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
draw();
if (document.body.dataset.mode === "live") follow();
