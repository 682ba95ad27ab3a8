import { TenrunError } from "../error.js";
import { type Data, type DataType, type Elements, Tensor as OwnTensor } from "../tensor.js";

export class Tensor<D extends Data = Data> {
  readonly type: DataType;
  readonly dims: readonly number[];
  readonly data: D;
  readonly size: number;
  /** Outputs of the GPU have come back by the time that they are given. */
  readonly location = "cpu";

  constructor(type: DataType, data: D | Elements, dims?: readonly number[]);
  constructor(data: D | Elements, dims?: readonly number[]);
  constructor(first: DataType | Elements, second?: Elements, third?: readonly number[]) {
    const tensor =
      typeof first === "string"
        ? new OwnTensor<D>(second!, third, first)
        : new OwnTensor<D>(first, second as number[] | undefined);
    if (/^u?int4$/.test(tensor.type))
      throw new TenrunError("unsupported", `tenrun/onnxruntime has no tensors of ${tensor.type}`);
    ({ type: this.type, shape: this.dims, data: this.data } = tensor);
    this.size = tensor.data.length;
  }

  getData(): Promise<D> {
    return Promise.resolve(this.data);
  }

  reshape(dims: readonly number[]): Tensor<D> {
    return new Tensor(this.type, this.data, dims);
  }

  dispose(): void {
    // It holds only an array of JavaScript's.
  }
}
