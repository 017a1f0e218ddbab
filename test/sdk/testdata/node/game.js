// A game that makes every call of Agones's Node.js SDK, and checks each answer.
// It expects the counter and the list of the sidecar's built-in server.
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const AgonesSDK = require('@google-cloud/agones-sdk');

const sdk = new AgonesSDK();
let latest;

async function watchUntil(state) {
  while (latest?.status.state !== state) {
    await sleep(20);
  }
  return latest;
}

async function useCounter() {
  const { beta } = sdk;
  assert.equal(await beta.getCounterCount('rooms'), 1);
  await beta.setCounterCapacity('rooms', 20);
  await beta.setCounterCount('rooms', 5);
  await beta.incrementCounter('rooms', 3);
  await beta.decrementCounter('rooms', 1);
  await assert.rejects(beta.incrementCounter('rooms', 100), /out of range/);
  assert.equal(await beta.getCounterCount('rooms'), 7);
  assert.equal(await beta.getCounterCapacity('rooms'), 20);
}

async function useList() {
  const { beta } = sdk;
  await beta.appendListValue('players', 'newcomer');
  await beta.deleteListValue('players', 'test1');
  await beta.setListCapacity('players', 5);
  await assert.rejects(beta.appendListValue('players', 'newcomer'), /already exists/);
  assert.deepEqual(await beta.getListValues('players'), ['test0', 'test2', 'newcomer']);
  assert.equal(await beta.getListLength('players'), 3);
  assert.equal(await beta.getListCapacity('players'), 5);
  assert.equal(await beta.listContains('players', 'test1'), false);
}

async function play() {
  await sdk.connect();
  sdk.health();
  setInterval(() => sdk.health(), 1000);
  sdk.watchGameServer((gameServer) => { latest = gameServer; }, fail);

  const { objectMeta } = await sdk.getGameServer();
  await sdk.setLabel('created', String(objectMeta.creationTimestamp));
  await sdk.setAnnotation('uid', objectMeta.uid);
  await useCounter();
  await useList();

  await sdk.reserve(3600);
  await watchUntil('Reserved');
  await sdk.allocate();
  await watchUntil('Allocated');
  await sdk.ready();
  await watchUntil('Ready');

  if (process.env.AWAIT_MATCH) {
    console.log('waiting for a match');
    const match = await watchUntil('Allocated');
    console.log('played on', new Map(match.objectMeta.labelsMap).get('map'));
  }
  await sdk.shutdown();
  process.exit(0);
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

play().catch(fail);
