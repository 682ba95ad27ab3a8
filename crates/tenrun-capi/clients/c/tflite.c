#include <pthread.h>
#include <stdatomic.h>
#include <tensorflow/lite/c/c_api.h>
#include <tensorflow/lite/c/common.h>
#include <unistd.h>

#include "check.h"

#define OK(call) CHECK(call == kTfLiteOk)
#define SHAPE(...) (const int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int)

static char complaint[500];

static void remember(void *text, const char *format, va_list arguments) {
    vsnprintf(text, sizeof complaint, format, arguments);
}

static TfLiteInterpreterOptions *new_options(void) {
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetNumThreads(options, 2);
    TfLiteInterpreterOptionsSetErrorReporter(options, remember, complaint);
    return options;
}

/* It deletes the options. */
static TfLiteInterpreter *open_with(const char *path, TfLiteInterpreterOptions *options) {
    TfLiteModel *model = TfLiteModelCreateFromFile(path);
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
    TfLiteModelDelete(model), TfLiteInterpreterOptionsDelete(options);
    return interpreter;
}

static TfLiteInterpreter *open_model(const char *path) { return open_with(path, new_options()); }

/* An upright stroke is a 1, and a ring is a 0. */
static void draw(float *pixels, int digit) {
    for (int at = 0; at < 64; at++) {
        int x = at % 8, y = at / 8, is_middle = x == 3 || x == 4, is_end = y == 0 || y == 7;
        pixels[at] = 255 * (digit ? is_middle : is_end ? is_middle : x == 2 || x == 5);
    }
}

static void reads_digits(const char *path) {
    TfLiteInterpreter *interpreter = open_model(path);
    CHECK(TfLiteInterpreterGetInputTensorCount(interpreter) == 1 && TfLiteInterpreterGetOutputTensorCount(interpreter) == 1);
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    CHECK(TfLiteTensorType(input) == kTfLiteFloat32 && TfLiteTensorNumDims(input) == 4 && TfLiteTensorDim(input, 1) == 8);
    CHECK(TfLiteTensorByteSize(input) == 256 && !TfLiteTensorData(input) && strstr(TfLiteTensorName(input), "pixels"));
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);

    /* Pointers to the elements last from call to call. */
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    float *pixels = TfLiteTensorData(input), *odds = TfLiteTensorData(output);
    for (int digit = 0; digit < 2; digit++) {
        draw(pixels, digit);
        OK(TfLiteInterpreterAllocateTensors(interpreter));
        OK(TfLiteInterpreterInvoke(interpreter));
        CHECK(odds[digit] > 0.5 && input->data.f == pixels && output->data.f == odds);
    }

    float both[128], results[20];
    draw(both, 1), draw(both + 64, 0);
    OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, SHAPE(2, 8, 8, 1)));
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    CHECK(output->dims->size == 2 && output->dims->data[0] == 2 && output->bytes == sizeof results);
    CHECK(input->dims_signature->data[0] == -1 && input->name == TfLiteTensorName(input));
    CHECK(TfLiteTensorCopyFromBuffer(input, both, 256) == kTfLiteError);
    OK(TfLiteTensorCopyFromBuffer(input, both, sizeof both));
    OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(TfLiteTensorCopyToBuffer(output, results, 40) == kTfLiteError);
    OK(TfLiteTensorCopyToBuffer(output, results, sizeof results));
    CHECK(results[1] > 0.5 && results[10] > 0.5);
    TfLiteInterpreterDelete(interpreter);
}

static void reads_a_quantized_model_from_memory(void) {
    size_t size;
    char *bytes = read_file("tflite/colours.tflite", &size);
    CHECK(!TfLiteModelCreate(bytes, 20));
    TfLiteModel *model = TfLiteModelCreate(bytes, size);
    TfLiteInterpreter *first = TfLiteInterpreterCreate(model, NULL), *second = TfLiteInterpreterCreate(model, NULL);
    TfLiteModelDelete(model), TfLiteInterpreterDelete(first);
    OK(TfLiteInterpreterAllocateTensors(second));
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(second, 0);
    const TfLiteAffineQuantization *levels = input->quantization.params;
    TfLiteQuantizationParams simple = TfLiteTensorQuantizationParams(input);
    CHECK(input->quantization.type == kTfLiteAffineQuantization && levels->scale->size == 1 && simple.scale > 0);
    CHECK(levels->scale->data[0] == simple.scale && levels->zero_point->data[0] == input->params.zero_point);
    SAME(TfLiteTypeGetName(input->type), "UINT8");
#ifdef TENRUN // The original of this release cannot run the model.
    for (size_t at = 0; at < input->bytes; at++) input->data.uint8[at] = at % 3 == 1 ? 250 : 10;
    OK(TfLiteInterpreterInvoke(second));
    const uint8_t *scores = TfLiteTensorData(TfLiteInterpreterGetOutputTensor(second, 0));
    CHECK(scores[1] > scores[0] && scores[1] > scores[2]);
#endif
    TfLiteInterpreterDelete(second), free(bytes);
}

#ifdef TENRUN
/* These came after the release that the headers are from. */
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;
typedef struct {
    int32_t num_threads;
    uint32_t flags;
    void *weights_cache;
    bool handle_variable_ops;
} TfLiteXNNPackDelegateOptions;
enum { kCancelled = 8 };
int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *);
const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *, int32_t);
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *, const char *);
size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *);
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *);
const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *, int32_t);
const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *, int32_t);
TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *, const char *);
const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *, const char *);
TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *, const char *, const int *, int32_t);
TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *);
TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *);
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *, bool);
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *);
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *);
TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *, int);
const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *);
TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);
TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *);
void TfLiteXNNPackDelegateDelete(TfLiteDelegate *);

static const float *call(TfLiteSignatureRunner *runner, const float *x, int count) {
    OK(TfLiteSignatureRunnerResizeInputTensor(runner, "x", &count, 1));
    OK(TfLiteSignatureRunnerAllocateTensors(runner));
    OK(TfLiteTensorCopyFromBuffer(TfLiteSignatureRunnerGetInputTensor(runner, "x"), x, count * sizeof *x));
    OK(TfLiteSignatureRunnerInvoke(runner));
    return TfLiteSignatureRunnerGetOutputTensor(runner, "output_0")->data.f;
}

/* The answers are LiteRT's, from the fixtures' README. */
static void signatures_share_their_variables(void) {
    TfLiteInterpreter *interpreter = open_model("signatures/shared_variable.tflite");
    CHECK(TfLiteInterpreterGetSignatureCount(interpreter) == 2 && !TfLiteInterpreterGetSignatureKey(interpreter, 2));
    CHECK(!TfLiteInterpreterGetSignatureRunner(interpreter, "100%s") && strstr(complaint, "100%s"));
    TfLiteSignatureRunner *add = TfLiteInterpreterGetSignatureRunner(interpreter, "accumulate");
    TfLiteSignatureRunner *scale = TfLiteInterpreterGetSignatureRunner(interpreter, TfLiteInterpreterGetSignatureKey(interpreter, 1));
    CHECK(TfLiteSignatureRunnerGetInputCount(add) == 1 && TfLiteSignatureRunnerGetOutputCount(add) == 1);
    SAME(TfLiteSignatureRunnerGetInputName(add, 0), "x"), SAME(TfLiteSignatureRunnerGetOutputName(add, 0), "output_0");
    CHECK(!TfLiteSignatureRunnerGetInputName(add, -1) && !TfLiteSignatureRunnerGetInputTensor(add, "y"));
    CHECK(TfLiteSignatureRunnerResizeInputTensor(add, "x", SHAPE(2)) == kTfLiteError);
    HOLDS(call(add, FLOATS(3), 1), 3);
    HOLDS(call(add, FLOATS(2), 1), 5);
    HOLDS(call(scale, FLOATS(2, 4), 2), 10, 20);
    OK(TfLiteInterpreterResetVariableTensors(interpreter));
    HOLDS(call(add, FLOATS(3), 1), 3);
    TfLiteSignatureRunnerDelete(add), TfLiteInterpreterDelete(interpreter), TfLiteSignatureRunnerDelete(scale);
}

static void carries_strings(void) {
    TfLiteInterpreter *interpreter = open_model("scoring/echo.onnx");
    struct {
        int32_t count, starts[3];
        char text[4];
    } strings = {2, {16, 17, 20}, {'a', 'b', 0, 'c'}};
    OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, SHAPE(2)));
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    TfLiteTensorRealloc(sizeof strings, input), memcpy(input->data.raw, &strings, sizeof strings);
    OK(TfLiteInterpreterInvoke(interpreter));
    const TfLiteTensor *output = TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterOutputTensorIndices(interpreter)[0]);
    CHECK(output->bytes == sizeof strings && !memcmp(output->data.raw, &strings, sizeof strings));
    input->data.i32[3] = 21;
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && strstr(complaint, "outside"));
    TfLiteInterpreterDelete(interpreter);
}

static atomic_bool has_ended;

static void *keep_cancelling(void *interpreter) {
    while (!has_ended) usleep(10000), OK(TfLiteInterpreterCancel(interpreter));
    return NULL;
}

static void cancels_only_the_call_under_way(void) {
    TfLiteInterpreterOptions *options = new_options();
    OK(TfLiteInterpreterOptionsEnableCancellation(options, true));
    TfLiteInterpreter *interpreter = open_with("values/turns.onnx", options);
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    int64_t *turns = TfLiteInterpreterGetInputTensor(interpreter, 0)->data.i64;
    *TfLiteInterpreterGetInputTensor(interpreter, 1)->data.f = 1, *turns = INT64_MAX;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, keep_cancelling, interpreter));
    CHECK((int)TfLiteInterpreterInvoke(interpreter) == kCancelled);
    has_ended = true;
    *turns = 3;
    CHECK(!pthread_join(thread, NULL));
    OK(TfLiteInterpreterInvoke(interpreter));
    HOLDS(TfLiteInterpreterGetOutputTensor(interpreter, 0)->data.f, -1);
    TfLiteInterpreterDelete(interpreter);
}

static void takes_only_the_delegate_for_the_cpu(void) {
    TfLiteXNNPackDelegateOptions settings = TfLiteXNNPackDelegateOptionsDefault();
    TfLiteDelegate foreign = {0}, *delegates[] = {TfLiteXNNPackDelegateCreate(&settings), &foreign};
    for (int at = 0; at < 2; at++) {
        TfLiteInterpreterOptions *options = new_options();
        TfLiteInterpreterOptionsAddDelegate(options, delegates[at]);
        TfLiteInterpreter *interpreter = open_with("digits/digits.tflite", options);
        CHECK(at ? !interpreter && strstr(complaint, "AddDelegate") : !!interpreter);
        TfLiteInterpreterDelete(interpreter);
    }
    TfLiteXNNPackDelegateDelete(delegates[0]);
}

static void shows_constants_and_refuses_null(void) {
    TfLiteInterpreter *interpreter = open_model("digits/digits.tflite");
    int constants = 0;
    const TfLiteTensor *tensor;
    for (int at = 0; (tensor = TfLiteInterpreterGetTensor(interpreter, at)); at++)
        constants += tensor->allocation_type == kTfLiteMmapRo && tensor->data.raw;
    CHECK(constants >= 6 && !TfLiteInterpreterGetInputTensor(interpreter, 1));
    CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, NULL, 4) == kTfLiteError);
    CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, SHAPE(1, -8, 8, 1)) == kTfLiteError);
    CHECK(TfLiteInterpreterCancel(interpreter) == kTfLiteError && TfLiteInterpreterInvoke(NULL) == kTfLiteError);
    CHECK(!TfLiteInterpreterCreate(NULL, NULL) && !TfLiteTensorData(NULL));
    TfLiteInterpreterDelete(interpreter);
}
#endif

void check_tflite(void) {
    reads_digits("digits/digits.tflite");
    reads_a_quantized_model_from_memory();
#ifdef TENRUN
    reads_digits("digits/digits.onnx");
    reads_digits("digits/tfjs-layers/model.json");
    CHECK(!open_model("tflite/unknown_operators.tflite") && strstr(complaint, "Flex"));
    signatures_share_their_variables();
    carries_strings();
    cancels_only_the_call_under_way();
    takes_only_the_delegate_for_the_cpu();
    shows_constants_and_refuses_null();
#endif
}
