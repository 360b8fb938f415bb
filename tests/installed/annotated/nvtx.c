/* Knows nothing of pmlib. It names its ranges in each of NVTX's ways. */
#define _DEFAULT_SOURCE
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *end_range(void *range)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

int main(void)
{
    char name[80];
    int wrong = nvtxRangePushA("epoch") != 0;
    for (int call = 0; call < 20000; call++) {
        sprintf(name, "aten::mm, seq = %d, op_id = %d", call, 2 * call);
        wrong |= nvtxRangePushA(name) != 1;
        wrong |= nvtxRangePop() != 1;
    }
    nvtxRangePushW(L"wide \u00b5");
    nvtxRangePop();

    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "slow");
    nvtxDomainRangePushEx(domain, &event);
    usleep(600000);
    nvtxDomainRangePop(domain);

    pthread_t thread;
    nvtxRangeId_t range = nvtxRangeStartA("load");
    pthread_create(&thread, NULL, end_range, &range);
    pthread_join(thread, NULL);
    nvtxRangePop();
    return wrong || nvtxRangePop() >= 0;
}
