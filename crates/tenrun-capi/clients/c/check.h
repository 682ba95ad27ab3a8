#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define SAME(text, expected) CHECK(strcmp(text, expected) == 0)
#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define HOLDS(data, ...) CHECK(memcmp(data, FLOATS(__VA_ARGS__), sizeof FLOATS(__VA_ARGS__)) == 0)

/* The caller frees the bytes. */
char *read_file(const char *path, size_t *size);

void check_onnxruntime(void);
void check_tflite(void);
