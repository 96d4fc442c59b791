// Shows the page that the address names, and keeps it fresh.
//
// A page is a function of a name that returns {title, load(query), view(data, query)}.

import { render } from './lib/dom.js';
import { engine } from './lib/engine.js';
import { Poll } from './lib/poll.js';
import { current } from './lib/route.js';
import { restoreTheme } from './lib/theme.js';
import { operationsPage } from './pages/operations.js';
import { overviewPage } from './pages/overview.js';
import { runPage } from './pages/run.js';
import { runsPage } from './pages/runs.js';
import { schedulePage, schedulesPage } from './pages/schedules.js';
import { servicesPage } from './pages/services.js';
import { signIn } from './pages/signin.js';
import { workflowPage, workflowsPage } from './pages/workflows.js';
import { onKey } from './parts/keys.js';
import { shell } from './parts/shell.js';

const pages = new Map([
  ['', [overviewPage]],
  ['runs', [runsPage, runPage]],
  ['workflows', [workflowsPage, workflowPage]],
  ['schedules', [schedulesPage, schedulePage]],
  ['services', [servicesPage]],
  ['operations', [operationsPage]],
]);

const missingPage = () => ({
  title: 'No such page',
  load: () => Promise.reject(new Error('There is no page at this address.')),
});

let route, page, poll;

function navigate() {
  const before = route;
  route = current();
  if (before?.section !== route.section || before.name !== route.name) {
    poll?.stop();
    const { load } = page = (pages.get(route.section)?.[route.name ? 1 : 0] ?? missingPage)(route.name);
    poll = new Poll(() => load(route.query), draw);
    draw();
    scrollTo(0, 0);
    if (before) document.querySelector('main').focus({ preventScroll: true });
  } else {
    draw();
  }
  poll.start();
}

function draw() {
  const app = document.getElementById('app');
  if ([engine.error, poll.error].some(error => error?.code === 'Unauthorized')) {
    engine.stop();
    poll.stop();
    document.title = 'Sign in · Millrace';
    render(app, signIn());
    if (document.activeElement === document.body) app.querySelector('input').focus();
    return;
  }
  document.title = [page.title, engine.data?.engine, 'Millrace'].filter(Boolean).join(' · ');
  render(app, shell(route, poll.error, poll.data && page.view(poll.data, route.query)));
}

addEventListener('hashchange', navigate);
// Unlike hashchange, this comes at once, so no click meets a link that was drawn for the last address.
addEventListener('popstate', draw);
addEventListener('redraw', draw);
addEventListener('refresh', () => {
  engine.start();
  poll.start();
});
addEventListener('keydown', onKey);
restoreTheme();
navigate();
engine.start();
