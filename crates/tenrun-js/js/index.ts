export { TenrunError, type ErrorKind } from "./error.js";
export { Model, type OpenOptions, type RunOptions } from "./model.js";
export type { Picture, PictureOptions } from "./pictures.js";
export { Runner, type RunnerOptions } from "./runner.js";
export type { Port, Signature } from "./signature.js";
export type { FileSource, IOHandler, ModelSource, Progress } from "./sources.js";
export type { StopOptions } from "./stop.js";
export { Tensor, type Data, type DataType } from "./tensor.js";
export type { Input, Inputs, Value } from "./values.js";
