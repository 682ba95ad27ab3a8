// Prints where sherpa-onnx hears speech.
//
//   node voices.mjs SILERO_VAD.onnx SPEECH.wav

import assert from "node:assert";
import sherpa from "sherpa-onnx-node";

const [model, wave] = process.argv.slice(2);
const { samples, sampleRate } = sherpa.readWave(wave);
const windowSize = 512;
const detector = new sherpa.Vad(
  { sileroVad: { model, minSilenceDuration: 0.3, windowSize }, sampleRate },
  60,
);
for (let at = 0; at + windowSize <= samples.length; at += windowSize) {
  detector.acceptWaveform(samples.subarray(at, at + windowSize));
}
detector.flush();
assert(!detector.isEmpty(), "it heard nothing");
for (; !detector.isEmpty(); detector.pop()) {
  const { start, samples: heard } = detector.front();
  console.log(`speech at sample ${start}, for ${heard.length}`);
}
