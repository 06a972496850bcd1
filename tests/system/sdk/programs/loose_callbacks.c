// Callbacks as older C programs declare them: with parameters left out, or with a result that nobody asks for.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

static pthread_key_t key;

static int say(const char* word) { return printf(" %s", word); }
static void on_signal(void) { puts(" signalled"); }
static void* answer(void) { return (void*)42; }

static void leave_words(const char* word) {
  pthread_setspecific(key, "destroyed");
  pthread_cleanup_push((void (*)(void*))say, (void*)word);
  pthread_cleanup_pop(1);
}

int main(void) {
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, (void* (*)(void*))answer, NULL);
  pthread_join(thread, &result);
  printf("%ld", (long)result);

  pthread_key_create(&key, (void (*)(void*))say);
  pthread_create(&thread, NULL, (void* (*)(void*))leave_words, "cleaned");
  pthread_join(thread, NULL);

  signal(SIGUSR1, (void (*)(int))on_signal);
  return raise(SIGUSR1);
}
