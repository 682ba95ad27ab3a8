#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "check.h"

#define FLOAT ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
#define STRING ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING
#define NAMES(...) ((const char *[]){__VA_ARGS__})
#define VALUES(...) ((const OrtValue *[]){__VA_ARGS__})
#define SHAPE(...) (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / 8
#define OK(call) expect(__LINE__, ORT_OK, "", ort->call)
#define FAILS(code, call) expect(__LINE__, code, "", ort->call)

static const OrtApi *ort;
static OrtEnv *env;
static OrtAllocator *allocator;
static OrtMemoryInfo *cpu;

static void expect(int line, OrtErrorCode code, const char *words, OrtStatus *status) {
    const char *message = status ? ort->GetErrorMessage(status) : "";
    OrtErrorCode actual = status ? ort->GetErrorCode(status) : ORT_OK;
    if (actual != code || !strstr(message, words)) {
        fprintf(stderr, "%s:%d: code %d, not %d: %s\n", __FILE__, line, actual, code, message);
        exit(1);
    }
    ort->ReleaseStatus(status);
}

static void release(OrtValue **values, size_t count) {
    for (size_t at = 0; at < count; values[at++] = NULL) ort->ReleaseValue(values[at]);
}

static void same_then_free(char *text, const char *expected) {
    SAME(text, expected);
    OK(AllocatorFree(allocator, text));
}

static OrtSessionOptions *new_options(void) {
    OrtSessionOptions *options;
    OK(CreateSessionOptions(&options));
    return options;
}

/* It releases the options. */
static OrtSession *open_with(const char *path, OrtSessionOptions *options) {
    OrtSession *session;
    OK(CreateSession(env, path, options, &session));
    ort->ReleaseSessionOptions(options);
    return session;
}

static OrtSession *open_model(const char *path) { return open_with(path, new_options()); }

static OrtValue *over(const float *data, const int64_t *shape, size_t rank) {
    OrtValue *value;
    size_t bytes = sizeof(float);
    for (size_t axis = 0; axis < rank; axis++) bytes *= shape[axis];
    OK(CreateTensorWithDataAsOrtValue(cpu, (void *)data, bytes, shape, rank, FLOAT, &value));
    return value;
}

static OrtValue *strings(const char **texts, int64_t count) {
    OrtValue *value;
    OK(CreateTensorAsOrtValue(allocator, &count, 1, STRING, &value));
    OK(FillStringTensor(value, texts, count));
    return value;
}

static void *data_of(OrtValue *value) {
    void *data;
    OK(GetTensorMutableData(value, &data));
    return data;
}

static OrtValue *part(OrtValue *container, int index) {
    OrtValue *value;
    OK(GetValue(container, index, allocator, &value));
    return value;
}

static void describes_a_model(void) {
    OrtSession *session = open_model("values/scaled.onnx");
    size_t count;
    char *text, **keys;
    OK(SessionGetInputCount(session, &count)), CHECK(count == 1);
    OK(SessionGetOutputCount(session, &count)), CHECK(count == 2);
    OK(SessionGetOverridableInitializerCount(session, &count)), CHECK(count == 1);
    OK(SessionGetOutputName(session, 1, allocator, &text)), same_then_free(text, "table");
    OK(SessionGetOverridableInitializerName(session, 0, allocator, &text)), same_then_free(text, "factor");
    FAILS(ORT_FAIL, SessionGetInputName(session, 1, allocator, &text));

    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    const OrtMapTypeInfo *map;
    const char *axis;
    int64_t number;
    ONNXTensorElementDataType element;
    OK(SessionGetInputTypeInfo(session, 0, &type));
    OK(CastTypeInfoToMapTypeInfo(type, &map)), CHECK(!map);
    OK(CastTypeInfoToTensorInfo(type, &tensor));
    OK(GetTensorElementType(tensor, &element)), CHECK(element == FLOAT);
    OK(GetDimensionsCount(tensor, &count)), CHECK(count == 1);
    OK(GetDimensions(tensor, &number, 1)), CHECK(number == -1);
    OK(GetSymbolicDimensions(tensor, &axis, 1)), SAME(axis, "n");
    ort->ReleaseTypeInfo(type);

    OrtModelMetadata *metadata;
    OK(SessionGetModelMetadata(session, &metadata));
    ort->ReleaseSession(session);
    OK(ModelMetadataGetProducerName(metadata, allocator, &text)), same_then_free(text, "make.py");
    OK(ModelMetadataGetGraphName(metadata, allocator, &text)), same_then_free(text, "scaled");
    OK(ModelMetadataGetDomain(metadata, allocator, &text)), same_then_free(text, "example");
    OK(ModelMetadataGetDescription(metadata, allocator, &text)), same_then_free(text, "For tests");
    OK(ModelMetadataGetVersion(metadata, &number)), CHECK(number == 7);
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "size", &text)), CHECK(!text);
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "colour", &text)), same_then_free(text, "green");
    OK(ModelMetadataGetCustomMetadataMapKeys(metadata, allocator, &keys, &number)), CHECK(number == 1);
    same_then_free(keys[0], "colour");
    OK(AllocatorFree(allocator, keys));
    ort->ReleaseModelMetadata(metadata);
}

static void runs_on_the_callers_memory(void) {
    size_t size;
    char *bytes = read_file("values/scaled.onnx", &size);
    OrtSession *session;
    OrtSessionOptions *options = new_options();
    OK(CreateSessionFromArray(env, bytes, size, options, &session));
    ort->ReleaseSessionOptions(options);
    free(bytes);

    float x[] = {1, 2}, y[2], *element;
    OrtValue *all[] = {over(x, SHAPE(2)), over(FLOATS(10), SHAPE(1)), over(y, SHAPE(2)), NULL}, **outputs = all + 2;
    CHECK(data_of(all[0]) == x);
    for (int turn = 0; turn < 2; turn++) {
        x[1] = 3;
        OK(Run(session, NULL, NAMES("x"), VALUES(all[0]), 1, NAMES("y", "table"), 2, outputs));
        HOLDS(y, 2, 6), HOLDS(data_of(outputs[1]), 5, 6);
        /* Writing to an output must not change the weight that it came from. */
        OK(TensorAt(outputs[1], SHAPE(1), (void **)&element)), *element = 0;
        HOLDS(data_of(outputs[1]), 5, 0);
        release(outputs + 1, 1);
    }
    OK(Run(session, NULL, NAMES("factor", "x"), VALUES(all[1], all[0]), 2, NAMES("y"), 1, outputs));
    HOLDS(y, 10, 30);

    FAILS(ORT_INVALID_ARGUMENT, Run(session, NULL, NAMES("z"), VALUES(all[0]), 1, NAMES("y"), 1, outputs));
    FAILS(ORT_INVALID_ARGUMENT, Run(session, NULL, NAMES("x"), VALUES(all[0]), 1, NAMES("z"), 1, outputs));
    FAILS(ORT_INVALID_ARGUMENT, Run(session, NULL, NAMES("x"), VALUES(NULL), 1, NAMES("y"), 1, outputs));
    FAILS(ORT_INVALID_ARGUMENT, CreateTensorWithDataAsOrtValue(cpu, x, sizeof x, SHAPE(3), FLOAT, outputs + 1));
    FAILS(ORT_FAIL, CreateTensorAsOrtValue(allocator, SHAPE(-1), FLOAT, outputs + 1));
    FAILS(ORT_INVALID_ARGUMENT, TensorAt(all[0], SHAPE(2), (void **)&element));

    /* An output outlives its session. */
    OK(Run(session, NULL, NAMES("x"), VALUES(all[0]), 1, NAMES("y"), 1, outputs + 1));
    ort->ReleaseSession(session);
    HOLDS(data_of(outputs[1]), 2, 6);
    release(all, 4);
}

static void carries_strings(void) {
    OrtSession *session = open_model("scoring/echo.onnx");
    OrtValue *all[] = {strings(NAMES("", "zwölf", ""), 3), NULL};
    char text[16], *room;
    size_t length, offsets[3];
    OK(FillStringTensorElement(all[0], "a", 0));
    OK(GetResizedStringTensorElementBuffer(all[0], 2, 3, &room)), memcpy(room, "x\0y", 3);
    OK(Run(session, NULL, NAMES("text"), VALUES(all[0]), 1, NAMES("same"), 1, all + 1));
    OK(GetStringTensorDataLength(all[1], &length)), CHECK(length == 10);
    OK(GetStringTensorContent(all[1], text, length, offsets, 3));
    CHECK(!memcmp(text, "azwölfx\0y", 10) && offsets[0] == 0 && offsets[1] == 1 && offsets[2] == 7);
    OK(GetStringTensorElementLength(all[1], 1, &length)), CHECK(length == 6);
    OK(GetStringTensorElement(all[1], 6, 1, text)), CHECK(!memcmp(text, "zwölf", 6));
    FAILS(ORT_INVALID_ARGUMENT, GetStringTensorElementLength(all[1], 3, &length));
    FAILS(ORT_FAIL, GetStringTensorContent(all[1], text, 9, offsets, 3));
    release(all, 2);
    ort->ReleaseSession(session);
}

static void carries_sequences(void) {
    OrtSession *session = open_model("values/lists.onnx");
    float first[] = {1, 2}, second[] = {3};
    OrtValue *all[6] = {over(first, SHAPE(2)), over(second, SHAPE(1))};
    size_t count;
    ONNXType kind;
    OK(CreateValue(VALUES(all[0], all[1]), 2, ONNX_TYPE_SEQUENCE, all + 2));
    OK(Run(session, NULL, NAMES("parts"), VALUES(all[2]), 1, NAMES("joined", "longer"), 2, all + 3));
    HOLDS(data_of(all[3]), 1, 2, 3);
    OK(GetValueType(all[4], &kind)), CHECK(kind == ONNX_TYPE_SEQUENCE);
    OK(GetValueCount(all[4], &count)), CHECK(count == 3);
    HOLDS(data_of(all[5] = part(all[4], 2)), 1, 2, 3);
    release(all, 6);
    ort->ReleaseSession(session);
}

static void carries_maps(void) {
    OrtSession *session = open_model("values/counts.onnx");
    OrtValue *all[8] = {strings(NAMES("c", "a"), 2), NULL};
    float counts[] = {3, 1};
    all[1] = over(counts, SHAPE(2));
    OK(CreateValue(VALUES(all[0], all[1]), 2, ONNX_TYPE_MAP, all + 2));
    OK(Run(session, NULL, NAMES("words"), VALUES(all[2]), 1, NAMES("row", "named"), 2, all + 3));
    HOLDS(data_of(all[3]), 1, 0, 3);
    char keys[3];
    size_t offsets[3];
    all[5] = part(all[4], 0);
    OK(GetStringTensorContent(all[6] = part(all[5], 0), keys, 3, offsets, 3)), CHECK(!memcmp(keys, "xyz", 3));
    HOLDS(data_of(all[7] = part(all[5], 1)), 0, 3, 1);

    OrtTypeInfo *declared, *actual;
    OK(SessionGetOutputTypeInfo(session, 1, &declared));
    OK(GetTypeInfo(all[4], &actual));
    for (int turn = 0; turn < 2; turn++) {
        OrtTypeInfo *type = turn ? declared : actual, *element, *value;
        const OrtSequenceTypeInfo *sequence;
        const OrtMapTypeInfo *map;
        const OrtTensorTypeAndShapeInfo *tensor;
        ONNXTensorElementDataType code;
        OK(CastTypeInfoToSequenceTypeInfo(type, &sequence));
        OK(GetSequenceElementType(sequence, &element));
        OK(CastTypeInfoToMapTypeInfo(element, &map));
        OK(GetMapKeyType(map, &code)), CHECK(code == STRING);
        OK(GetMapValueType(map, &value));
        OK(CastTypeInfoToTensorInfo(value, &tensor));
        OK(GetTensorElementType(tensor, &code)), CHECK(code == FLOAT);
        ort->ReleaseTypeInfo(type), ort->ReleaseTypeInfo(element), ort->ReleaseTypeInfo(value);
    }
    release(all, 8);
    ort->ReleaseSession(session);
}

static void carries_optionals(void) {
    OrtSession *session = open_model("values/maybe.onnx");
    float x[] = {1, 2};
    for (int given = 0, has; given < 2; given++) {
        OrtValue *all[3] = {over(x, SHAPE(2))};
        OK(Run(session, NULL, NAMES("x"), VALUES(all[0]), given, NAMES("has", "same"), 2, all + 1));
        OK(HasValue(all[2], &has)), CHECK(has == given && *(char *)data_of(all[1]) == given);
        if (given) HOLDS(data_of(all[2]), 1, 2);
        release(all, 3);
    }
    ort->ReleaseSession(session);
}

static void binds_inputs_and_outputs(void) {
    OrtSession *session = open_model("values/scaled.onnx");
    float x[] = {1, 2}, y[2];
    OrtValue *given[] = {over(x, SHAPE(2)), over(y, SHAPE(2))}, **outputs;
    OrtIoBinding *binding;
    OK(CreateIoBinding(session, &binding));
    OK(BindInput(binding, "x", given[0]));
    OK(BindOutputToDevice(binding, "table", cpu));
    OK(BindOutput(binding, "y", given[1]));
    release(given, 2);
    OK(RunWithBinding(session, NULL, binding)), HOLDS(y, 2, 4);
    x[0] = 7;
    OK(RunWithBinding(session, NULL, binding)), HOLDS(y, 14, 4);

    char *names;
    size_t *lengths, count;
    OK(GetBoundOutputNames(binding, allocator, &names, &lengths, &count));
    CHECK(count == 2 && lengths[0] == 5 && lengths[1] == 1 && !memcmp(names, "tabley", 6));
    OK(AllocatorFree(allocator, names)), OK(AllocatorFree(allocator, lengths));
    OK(GetBoundOutputValues(binding, allocator, &outputs, &count));
    ort->ClearBoundOutputs(binding);
    CHECK(count == 2 && data_of(outputs[1]) == y), HOLDS(data_of(outputs[0]), 5, 6);
    release(outputs, 2), OK(AllocatorFree(allocator, outputs));
    OK(GetBoundOutputValues(binding, allocator, &outputs, &count)), CHECK(count == 0 && !outputs);
    ort->ReleaseIoBinding(binding);
    ort->ReleaseSession(session);
}

static void *run_often(void *session) {
    for (int turn = 0; turn < 20; turn++) {
        float x = turn;
        OrtValue *all[2] = {over(&x, SHAPE(1))};
        OK(Run(session, NULL, NAMES("x"), VALUES(all[0]), 1, NAMES("y"), 1, all + 1));
        CHECK(((float *)data_of(all[1]))[299] == 299 + turn);
        release(all, 2);
    }
    return NULL;
}

static void serves_many_threads_from_external_data(void) {
    size_t size, data_size;
    char *model = read_file("values/external.onnx", &size), *data = read_file("values/external.data", &data_size);
    OrtSession *sessions[2] = {open_model("values/external.onnx")};
    OrtSessionOptions *options = new_options();
    OK(AddExternalInitializersFromFilesInMemory(options, NAMES("external.data"), &data, &data_size, 1));
    OK(CreateSessionFromArray(env, model, size, options, sessions + 1));
    ort->ReleaseSessionOptions(options), free(model), free(data);
    pthread_t threads[6];
    for (int at = 0; at < 6; at++) CHECK(!pthread_create(threads + at, NULL, run_often, sessions[at % 2]));
    for (int at = 0; at < 6; at++) CHECK(!pthread_join(threads[at], NULL));
    ort->ReleaseSession(sessions[0]), ort->ReleaseSession(sessions[1]);
}

struct reply {
    sem_t has_come;
    OrtStatus *status;
};

static void on_reply(void *user_data, OrtValue **outputs, size_t count, OrtStatus *status) {
    struct reply *reply = user_data;
    CHECK(status ? count == 0 : count == 1 && outputs[0]);
    reply->status = status;
    sem_post(&reply->has_come);
}

static void ends_a_run_from_another_thread(void) {
    OrtSessionOptions *options = new_options();
    OK(SetIntraOpNumThreads(options, 2));
    OrtSession *session = open_with("values/turns.onnx", options);
    int64_t turns;
    float x = 1;
    OrtValue *all[3] = {NULL, over(&x, SHAPE(1))};
    OK(CreateTensorWithDataAsOrtValue(cpu, &turns, 8, SHAPE(1), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, all));
    const char *inputs[] = {"count", "x"}, *outputs[] = {"y"};
    OrtRunOptions *run;
    struct reply reply;
    OK(CreateRunOptions(&run)), sem_init(&reply.has_come, 0, 0);
    for (int is_endless = 1; is_endless >= 0; is_endless--) {
        turns = is_endless ? INT64_MAX : 3;
        OK(RunOptionsUnsetTerminate(run));
        OK(RunAsync(session, run, inputs, (const OrtValue **)all, 2, outputs, 1, all + 2, on_reply, &reply));
        if (is_endless) usleep(50000), OK(RunOptionsSetTerminate(run));
        sem_wait(&reply.has_come);
        expect(__LINE__, is_endless ? ORT_FAIL : ORT_OK, "", reply.status);
    }
    HOLDS(data_of(all[2]), -1);
    release(all, 3);
    ort->ReleaseRunOptions(run), ort->ReleaseSession(session);
}

static void honours_options(void) {
    OrtSessionOptions *options = new_options(), *copy;
    OrtValue *all[4] = {over(FLOATS(5), SHAPE(1)), over(FLOATS(1, 2), SHAPE(2))};
    char text[4];
    size_t size = 1;
    OK(AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
    OK(SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
    OK(AddFreeDimensionOverrideByName(options, "n", 2));
    OK(AddInitializer(options, "factor", all[0]));
    OK(CloneSessionOptions(options, &copy)), ort->ReleaseSessionOptions(options);
    FAILS(ORT_INVALID_ARGUMENT, GetSessionConfigEntry(copy, "session.intra_op.allow_spinning", text, &size));
    OK(GetSessionConfigEntry(copy, "session.intra_op.allow_spinning", text, &size)), SAME(text, "0");
    OrtSession *session = open_with("values/scaled.onnx", copy);
    OK(Run(session, NULL, NAMES("x"), VALUES(all[1]), 1, NAMES("y"), 1, all + 2));
    HOLDS(data_of(all[2]), 5, 10);
    ort->ReleaseSession(session);
    release(all, 4);
}

static void says_why_it_cannot_load(void) {
    OrtSession *session;
    OrtSessionOptions *options = new_options();
    size_t size;
    char *bytes = read_file("digits/digits.onnx", &size);
    FAILS(ORT_NO_SUCHFILE, CreateSession(env, "missing.onnx", options, &session));
    FAILS(ORT_INVALID_PROTOBUF, CreateSession(env, "digits/seven.png", options, &session));
    FAILS(ORT_INVALID_PROTOBUF, CreateSessionFromArray(env, bytes, size / 2, options, &session));
    FAILS(ORT_INVALID_ARGUMENT, SessionOptionsAppendExecutionProvider(options, "Abacus", NULL, NULL, 0));
    OK(SessionOptionsSetLoadCancellationFlag(options, true));
    FAILS(ORT_MODEL_LOAD_CANCELED, CreateSessionFromArray(env, bytes, size, options, &session));
    expect(__LINE__, ORT_ENGINE_ERROR, "mine", ort->CreateStatus(ORT_ENGINE_ERROR, "mine"));
    ort->ReleaseSessionOptions(options), free(bytes);
}

#ifdef TENRUN
#define REFUSES(code, words, call) expect(__LINE__, code, words, ort->call)

static void goes_beyond_the_original(void) {
    for (uint32_t version = 1; version <= ORT_API_VERSION; version++) CHECK(OrtGetApiBase()->GetApi(version));
    for (size_t at = 0; at < sizeof *ort / sizeof(void *); at++) CHECK(((void *const *)ort)[at]);
    REFUSES(ORT_NOT_IMPLEMENTED, "CreateCustomOpDomain", CreateCustomOpDomain("mine", NULL));
    REFUSES(ORT_NOT_IMPLEMENTED, "EpAssignedNode_GetDomain", EpAssignedNode_GetDomain(NULL, NULL));
    REFUSES(ORT_INVALID_ARGUMENT, "argument 1 of IsTensor", IsTensor(NULL, NULL));

    OrtSessionOptions *options = new_options();
    OrtSession *session;
    REFUSES(ORT_INVALID_ARGUMENT, "tenrun.signature", CreateSession(env, "signatures/add_sub.tflite", options, &session));
    OK(AddSessionConfigEntry(options, "session.set_denormal_as_zero", "1"));
    REFUSES(ORT_NOT_IMPLEMENTED, "denormal", CreateSession(env, "digits/digits.onnx", options, &session));
    OK(AddSessionConfigEntry(options, "session.set_denormal_as_zero", "0"));
    OK(AddSessionConfigEntry(options, "tenrun.signature", "sub"));
    session = open_with("signatures/add_sub.tflite", options);
    float y[1];
    OrtValue *all[] = {over(FLOATS(2, 4), SHAPE(2)), NULL, over(y, SHAPE(1))};
    OK(Run(session, NULL, NAMES("x"), VALUES(all[0]), 1, NAMES("output_0"), 1, all + 1));
    HOLDS(data_of(all[1]), 0, 2);
    REFUSES(ORT_INVALID_ARGUMENT, "output_0", Run(session, NULL, NAMES("x"), VALUES(all[0]), 1, NAMES("output_0"), 1, all + 2));
    release(all, 3);
    ort->ReleaseSession(session);
    ort->ReleaseSession(open_model("digits/tfjs-graph/model.json"));
}
#endif

void check_onnxruntime(void) {
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OK(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "check", &env));
    OK(GetAllocatorWithDefaultOptions(&allocator));
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
    char **providers;
    int count;
    OK(GetAvailableProviders(&providers, &count)), SAME(providers[count - 1], "CPUExecutionProvider");
    OK(ReleaseAvailableProviders(providers, count));

    describes_a_model();
    runs_on_the_callers_memory();
    carries_strings();
    carries_sequences();
    carries_maps();
    carries_optionals();
    binds_inputs_and_outputs();
    ends_a_run_from_another_thread();
    serves_many_threads_from_external_data();
    honours_options();
    says_why_it_cannot_load();
#ifdef TENRUN
    goes_beyond_the_original();
#endif
    ort->ReleaseMemoryInfo(cpu);
    ort->ReleaseEnv(env);
}
