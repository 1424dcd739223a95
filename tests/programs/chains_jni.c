/* The native method of Chains.java: it works, and then calls back into Java. */
#include <jni.h>

JNIEXPORT jint JNICALL Java_Chains_down(JNIEnv *java, jclass chains, jint seed);

__attribute__((noinline)) static jint labour(jint seed)
{
	for (volatile int i = 0; i < 2000; i++)
		seed ^= i;
	return seed;
}

JNIEXPORT jint JNICALL Java_Chains_down(JNIEnv *java, jclass chains, jint seed)
{
	jmethodID back = (*java)->GetStaticMethodID(java, chains, "back", "(I)I");

	return (*java)->CallStaticIntMethod(java, chains, back, labour(seed));
}
